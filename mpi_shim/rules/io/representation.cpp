// In a file a type is built as it was in memory, but from named types of the file's sizes, with no alignment
// ("Datatypes for File Interoperability" in the standard).

#include "mpi_shim/rules/io/representation.h"

#include "mpi_shim/rules/array_types.h"
#include "mpi_shim/rules/io/files.h"
#include "mpi_shim/rules/process.h"
#include "mpi_shim/rules/type_constructors.h"

namespace weft::mpi::io {
namespace {

template <class T>
ArrayIn<T> array_of(std::span<const T> values) {
  return {values.data(), std::ssize(values),
          [](const void* all, Integer index) { return static_cast<const T*>(all)[index]; }};
}

// Takes a constructor's arguments in the order in which TypeRecipe noted them.
class ArgumentReader {
 public:
  explicit ArgumentReader(const TypeArguments& noted)
      : is_large_(!noted.large_counts.empty()),
        integers_(noted.integers),
        addresses_(noted.addresses),
        large_counts_(noted.large_counts) {}

  ArrayIn<Integer> integers(Integer size) { return take(integers_, size); }
  ArrayIn<Integer> counts(Integer size) { return take(is_large_ ? large_counts_ : integers_, size); }
  ArrayIn<Integer> addresses(Integer size) { return take(is_large_ ? large_counts_ : addresses_, size); }

 private:
  static ArrayIn<Integer> take(std::span<const Integer>& list, Integer size) {
    const auto count = static_cast<std::size_t>(size);
    return array_of(std::exchange(list, list.subspan(count)).first(count));
  }

  bool is_large_;
  std::span<const Integer> integers_;
  std::span<const Integer> addresses_;
  std::span<const Integer> large_counts_;
};

void rebuild_array(Integer combiner, ArgumentReader& take, DatatypeHandle old, DatatypeHandle& made) {
  if (combiner == symbol::kCombinerSubarray) {
    const Integer dimensions = take.integers(1)[0];
    const ArrayIn<Integer> lists[] = {take.counts(dimensions), take.counts(dimensions),
                                      take.counts(dimensions)};
    type_create_subarray(Form::kLarge, dimensions, lists[0], lists[1], lists[2], take.integers(1)[0], old,
                         made);
    return;
  }
  const ArrayIn<Integer> head = take.integers(3);
  const Integer dimensions = head[2];
  const ArrayIn<Integer> lists[] = {take.counts(dimensions), take.integers(dimensions),
                                    take.integers(dimensions), take.integers(dimensions)};
  type_create_darray(Form::kLarge, head[0], head[1], dimensions, lists[0], lists[1], lists[2], lists[3],
                     take.integers(1)[0], old, made);
}

// For the constructors that start with a count.
void rebuild_blocks(Integer combiner, ArgumentReader& take, std::span<const DatatypeHandle> old,
                    DatatypeHandle& made) {
  constexpr Form kForm = Form::kLarge;
  const Integer count = take.counts(1)[0];
  if (combiner == symbol::kCombinerContiguous) {
    return type_contiguous(kForm, count, old[0], made);
  }
  const bool has_many_lengths = combiner == symbol::kCombinerIndexed ||
                                combiner == symbol::kCombinerHindexed || combiner == symbol::kCombinerStruct;
  const ArrayIn<Integer> lengths = take.counts(has_many_lengths ? count : 1);
  switch (combiner) {
    case symbol::kCombinerVector:
      return type_vector(kForm, count, lengths[0], take.counts(1)[0], old[0], made);
    case symbol::kCombinerHvector:
      return type_create_hvector(kForm, count, lengths[0], take.addresses(1)[0], old[0], made);
    case symbol::kCombinerIndexed:
      return type_indexed(kForm, count, lengths, take.counts(count), old[0], made);
    case symbol::kCombinerHindexed:
      return type_create_hindexed(kForm, count, lengths, take.addresses(count), old[0], made);
    case symbol::kCombinerIndexedBlock:
      return type_create_indexed_block(kForm, count, lengths[0], take.counts(count), old[0], made);
    case symbol::kCombinerHindexedBlock:
      return type_create_hindexed_block(kForm, count, lengths[0], take.addresses(count), old[0], made);
    default:
      return type_create_struct(kForm, count, lengths, take.addresses(count), array_of(old), made);
  }
}

// Makes a stand-in for a type and for each of its parts, and frees them again.
class Rebuilder {
 public:
  explicit Rebuilder(const Representation& representation) : representation_(representation) {}
  Rebuilder(const Rebuilder&) = delete;
  Rebuilder& operator=(const Rebuilder&) = delete;
  ~Rebuilder() {
    for (const auto& [id, stand_in] : stand_ins_) {
      table_.release(stand_in);
    }
  }

  // With a stack of its own, since types nest to any depth.
  LayoutPtr layout_of(DatatypeHandle datatype) {
    for (std::vector<DatatypeHandle> pending{datatype}; !pending.empty();) {
      const DatatypeHandle next = pending.back();
      const std::size_t before = pending.size();
      for (const TypePart& part : parts_of(next)) {
        if (!stand_ins_.contains(part.type.id)) {
          pending.push_back(part.type);
        }
      }
      if (pending.size() == before) {
        pending.pop_back();
        add_stand_in(next);
      }
    }
    return table_[stand_ins_.at(datatype.id)].layout;
  }

 private:
  std::span<const TypePart> parts_of(DatatypeHandle datatype) const {
    return table_[datatype].predefined ? std::span<const TypePart>() : table_[datatype].parts;
  }

  void add_stand_in(DatatypeHandle datatype) {
    if (stand_ins_.contains(datatype.id)) {
      return;
    }
    const Datatype& type = table_[datatype];
    std::vector<DatatypeHandle> old;
    for (const TypePart& part : parts_of(datatype)) {
      old.push_back(stand_ins_.at(part.type.id));
    }
    const Integer combiner = type.arguments.combiner;
    ArgumentReader take(type.arguments);
    DatatypeHandle made;
    if (type.predefined) {
      const bool is_marker = type.size_bytes() == 0;
      type_contiguous(Form::kLarge, is_marker ? 1 : size_of_named(type.element),
                      is_marker ? datatype : predefined::kByte, made);
    } else if (combiner == symbol::kCombinerDup) {
      type_dup(old[0], made);
    } else if (combiner == symbol::kCombinerResized) {
      const ArrayIn<Integer> bounds = take.addresses(2);
      type_create_resized(Form::kLarge, old[0], bounds[0], bounds[1], made);
    } else if (combiner == symbol::kCombinerSubarray || combiner == symbol::kCombinerDarray) {
      rebuild_array(combiner, take, old[0], made);
    } else {
      rebuild_blocks(combiner, take, old, made);
    }
    stand_ins_[datatype.id] = made;
  }

  Integer size_of_named(DatatypeHandle named) const {
    if (representation_.kind == Representation::Kind::kExternal32) {
      return static_cast<Integer>(external32_bytes_of(named));
    }
    Integer extent = 0;
    const CallbackScope unlocked;
    if (representation_.extent(named, extent, representation_.state) != ErrorClass::kSuccess || extent <= 0) {
      reject(ErrorClass::kConversion, "the extent function of ", quote(representation_.name),
             " has failed for ", Predefined<Kind::kDatatype>::kNames[named.id]);
    }
    return extent;
  }

  const Representation& representation_;
  DatatypeTable& table_ = process().datatypes;
  std::map<std::uint64_t, DatatypeHandle> stand_ins_;
};

std::optional<Representation> look_up_representation(std::string_view name) {
  if (name == "native" || name == "internal" || name == "NATIVE" || name == "INTERNAL") {
    return Representation{std::string(name)};
  }
  if (name == "external32" || name == "EXTERNAL32") {
    return Representation{std::string(name), Representation::Kind::kExternal32};
  }
  const auto found = process().representations.find(name);
  return found != process().representations.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace

Representation find_representation(std::string_view name) {
  const std::optional<Representation> found = look_up_representation(name);
  if (!found) {
    reject(ErrorClass::kUnsupportedDatarep, "datarep is ", quote(name),
           ", which is not native, internal, external32 or registered");
  }
  return *found;
}

LayoutPtr layout_in_file(const Representation& representation, DatatypeHandle datatype) {
  if (representation.kind == Representation::Kind::kNative) {
    return process().datatypes[datatype].layout;
  }
  return Rebuilder(representation).layout_of(datatype);
}

void register_datarep(TextIn datarep, DatarepConversion read_conversion_fn,
                      DatarepConversion write_conversion_fn, DatarepExtent dtype_file_extent_fn,
                      void* extra_state) {
  if (datarep.text.empty() || datarep.text.size() >= datarep.limit) {
    reject(ErrorClass::kArg, "datarep has ", datarep.text.size(), " characters, but must have 1 to ",
           datarep.limit - 1);
  }
  if (look_up_representation(datarep.text)) {
    reject(ErrorClass::kDupDatarep, "datarep is ", quote(datarep.text), ", which exists");
  }
  const std::string name(datarep.text);
  process().representations[name] = {name,
                                     Representation::Kind::kRegistered,
                                     read_conversion_fn,
                                     write_conversion_fn,
                                     dtype_file_extent_fn,
                                     extra_state};
}

}  // namespace weft::mpi::io
