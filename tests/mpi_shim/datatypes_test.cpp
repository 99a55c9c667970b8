#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <type_traits>

#include "tests/mpi_shim/world.h"

namespace weft::test {
namespace {

using IntList = std::vector<int>;
using TypeBounds = std::array<MPI_Count, 4>;  // the lower bound and extent, and then the true ones

class Datatypes : public WorldWithErrors {
 protected:
  ~Datatypes() override {
    for (MPI_Datatype& type : made_) {
      EXPECT_EQ(MPI_Type_free(&type), MPI_SUCCESS);
    }
  }

  // A committed type that lasts for the test.
  template <class Constructor, class... Arguments>
  MPI_Datatype make(Constructor constructor, const Arguments&... arguments) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    EXPECT_EQ(constructor(passed(arguments)..., &type), MPI_SUCCESS);
    MPI_Type_commit(&type);
    return made_.emplace_back(type);
  }

  MPI_Datatype make_struct(const std::vector<MPI_Aint>& offsets, const std::vector<MPI_Datatype>& types) {
    const int count = static_cast<int>(types.size());
    return make(MPI_Type_create_struct, count, IntList(count, 1), offsets, types);
  }

  MPI_Datatype every_other_int() { return make(MPI_Type_create_resized, MPI_INT, 0, 8); }

  // The indexes of the ints that the type takes from an array.
  IntList picked_by(MPI_Datatype type, int count = 1) {
    constexpr int kOrigin = 100;
    IntList memory(1000);
    std::iota(memory.begin(), memory.end(), -kOrigin);
    const Placed<int> source = to_send(memory);
    const Placed<int> packed = room_for(1000);
    int position = 0;
    EXPECT_EQ(MPI_Pack(source.data() + kOrigin, count, type, packed.data(), 4000, &position, comm),
              MPI_SUCCESS);
    IntList picked = packed.read();
    picked.resize(position / sizeof(int));
    return picked;
  }

  static TypeBounds bounds_of(MPI_Datatype type) {
    TypeBounds bounds{};
    MPI_Type_get_extent_c(type, &bounds[0], &bounds[1]);
    MPI_Type_get_true_extent_x(type, &bounds[2], &bounds[3]);
    return bounds;
  }

  // What every_other_int() describes, with -1 in the gaps.
  static IntList spaced(const IntList& values) {
    IntList result;
    for (const int value : values) {
      result.insert(result.end(), {value, -1});
    }
    return result;
  }

 private:
  template <class T>
  static auto passed(const T& argument) {
    if constexpr (std::is_class_v<T>) {
      return argument.data();
    } else {
      return argument;
    }
  }

  std::vector<MPI_Datatype> made_;
};

TEST_F(Datatypes, EachConstructorPicksItsElements) {
  using Offsets = std::vector<MPI_Aint>;
  MPI_Datatype ends = make(MPI_Type_vector, 2, 1, 2, MPI_INT);
  const std::pair<MPI_Datatype, IntList> two_copies[] = {
      {make(MPI_Type_contiguous, 2, ends), {0, 2, 3, 5, 6, 8, 9, 11}},
      {make(MPI_Type_contiguous, 0, ends), {}},
      {make(MPI_Type_dup, ends), {0, 2, 3, 5}},
      {make(MPI_Type_vector_c, 2, 2, -3, MPI_INT), {0, 1, -3, -2, 5, 6, 2, 3}},
      {make(MPI_Type_create_hvector, 2, 1, 4, ends), {0, 2, 1, 3, 4, 6, 5, 7}},
      {make(MPI_Type_indexed, 3, IntList{2, 0, 1}, IntList{4, 99, 1}, MPI_INT), {4, 5, 1, 9, 10, 6}},
      {make(MPI_Type_create_hindexed, 2, IntList{1, 1}, Offsets{8, -4}, MPI_INT), {2, -1, 6, 3}},
      {make(MPI_Type_create_indexed_block, 1, 1, IntList{2}, ends), {6, 8, 9, 11}},
      {make(MPI_Type_create_hindexed_block, 2, 1, Offsets{4, 0}, MPI_INT), {1, 0, 3, 2}},
      {make_struct({16, 0}, {ends, MPI_2INT}), {4, 6, 0, 1, 11, 13, 7, 8}},
      {make(MPI_Type_create_resized, ends, 0, -4), {0, 2, -1, 1}},
      {make(MPI_Type_create_subarray, 2, IntList{3, 4}, IntList{2, 1}, IntList{1, 2}, MPI_ORDER_C, MPI_INT),
       {6, 10, 18, 22}},
      {make(MPI_Type_create_subarray, 2, IntList{3, 4}, IntList{2, 1}, IntList{1, 2}, MPI_ORDER_FORTRAN,
            MPI_INT),
       {7, 8, 19, 20}}};
  for (const auto& [type, expected] : two_copies) {
    EXPECT_EQ(picked_by(type, 2), expected);
  }
}

TEST_F(Datatypes, ADistributedArrayGivesEachElementToItsOwner) {
  const IntList sizes{7, 3, 11};
  const IntList grid{3, 1, 2};
  const IntList distributions{MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_CYCLIC};
  for (const int order : {MPI_ORDER_C, MPI_ORDER_FORTRAN}) {
    for (const int cycle : {1, 2, 4, 12}) {
      const IntList lengths{cycle == 4 ? 4 : MPI_DISTRIBUTE_DFLT_DARG, MPI_DISTRIBUTE_DFLT_DARG, cycle};
      std::vector<IntList> owned(6);
      for (int index = 0; index < 7 * 3 * 11; ++index) {
        const int plane = order == MPI_ORDER_C ? index / 33 : index % 7;
        const int column = order == MPI_ORDER_C ? index % 11 : index / 21;
        owned[plane / (cycle == 4 ? 4 : 3) * 2 + column / cycle % 2].push_back(index);
      }
      for (int owner = 0; owner < 6; ++owner) {
        MPI_Datatype type =
            make(MPI_Type_create_darray, 6, owner, 3, sizes, distributions, lengths, grid, order, MPI_INT);
        EXPECT_EQ(picked_by(type), owned[owner]) << "cycle " << cycle << ", owner " << owner;
        EXPECT_EQ(bounds_of(type)[1], 7 * 3 * 11 * 4);
      }
    }
  }
}

TEST_F(Datatypes, BoundsArePaddedUnlessAMarkerSetsThem) {
  MPI_Datatype marked = make(MPI_Type_create_resized, MPI_INT, -3, 9);
  MPI_Datatype empty = make(MPI_Type_contiguous, 0, marked);
  EXPECT_EQ(bounds_of(make_struct({0, 8}, {MPI_DOUBLE, MPI_CHAR})), (TypeBounds{0, 16, 0, 9}));
  EXPECT_EQ(bounds_of(make(MPI_Type_contiguous, 2, marked)), (TypeBounds{-3, 18, 0, 13}));
  EXPECT_EQ(bounds_of(make_struct({0, 40}, {marked, MPI_DOUBLE})), (TypeBounds{-3, 9, 0, 48}));
  EXPECT_EQ(bounds_of(make_struct({-50, 4}, {empty, MPI_INT})), (TypeBounds{4, 4, 4, 4}));
  EXPECT_EQ(bounds_of(make(MPI_Type_dup, MPI_SHORT_INT)), (TypeBounds{0, 8, 0, 8}));
  MPI_Datatype padded = make_struct({0, 8}, {MPI_DOUBLE, MPI_CHAR});
  EXPECT_EQ(bounds_of(make(MPI_Type_create_hvector, 2, 1, 17, padded)), (TypeBounds{0, 40, 0, 26}));
  // This displacement is the value of MPI_UNDEFINED.
  EXPECT_EQ(bounds_of(make(MPI_Type_indexed, 1, IntList{1}, IntList{-32766}, MPI_CHAR))[0], -32766);
#ifdef MPI_UB
  EXPECT_EQ(bounds_of(make_struct({-3, 0, 6}, {MPI_LB, MPI_INT, MPI_UB})), bounds_of(marked));
#endif

  MPI_Datatype huge = make(MPI_Type_vector, 1 << 30, 2, 3, MPI_INT);
  int small_size = 0;
  MPI_Count large_size = 0;
  MPI_Type_size(huge, &small_size);
  MPI_Type_size_c(huge, &large_size);
  EXPECT_EQ(small_size, MPI_UNDEFINED);
  EXPECT_EQ(large_size, MPI_Count{1} << 33);
}

TEST_F(Datatypes, ContentsAreTheConstructorsArgumentsEvenAfterAPartIsFreed) {
  MPI_Datatype part;
  MPI_Type_vector(2, 1, 2, MPI_INT, &part);
  const IntList one{1};
  MPI_Datatype ordinary = make(MPI_Type_create_subarray, 1, IntList{5}, one, IntList{2}, MPI_ORDER_C, part);
  MPI_Datatype large = make(MPI_Type_create_hvector_c, 2, 3, 40, MPI_INT);
  MPI_Type_free(&part);

  IntList envelope(4);
  IntList integers(5);
  MPI_Type_get_envelope(ordinary, &envelope[0], &envelope[1], &envelope[2], &envelope[3]);
  EXPECT_EQ(envelope, (IntList{5, 0, 1, MPI_COMBINER_SUBARRAY}));
  expect_error(MPI_Type_get_contents(ordinary, 4, 0, 1, integers.data(), nullptr, &part), MPI_ERR_ARG,
               "took 5");
  MPI_Type_get_contents(ordinary, 5, 0, 1, integers.data(), nullptr, &part);
  EXPECT_EQ(integers, (IntList{1, 5, 1, 2, MPI_ORDER_C}));
  MPI_Type_commit(&part);
  EXPECT_EQ(picked_by(part), (IntList{0, 2}));
  MPI_Type_free(&part);

  std::array<MPI_Count, 3> counts{};
  expect_error(MPI_Type_get_envelope(large, &envelope[0], &envelope[1], &envelope[2], &envelope[3]),
               MPI_ERR_TYPE, "_c form");
  MPI_Type_get_contents_c(large, 0, 0, 3, 1, nullptr, nullptr, counts.data(), &part);
  EXPECT_THAT(counts, testing::ElementsAre(2, 3, 40));
  EXPECT_EQ(part, MPI_INT);
}

TEST_F(Datatypes, AChainLongerThanTheStackIsDeepCanBeFreed) {
  MPI_Datatype type;
  MPI_Type_dup(MPI_INT, &type);
  for (int link = 0; link < (size == 1 ? 50000 : 10); ++link) {
    MPI_Datatype earlier = type;
    MPI_Type_dup(earlier, &type);
    MPI_Type_free(&earlier);
  }
  EXPECT_EQ(picked_by(type), IntList{0});
  EXPECT_EQ(MPI_Type_free(&type), MPI_SUCCESS);
}

TEST_F(Datatypes, PredefinedOnesAreFoundByTheirProperties) {
  MPI_Datatype found[4];
  MPI_Type_create_f90_real(7, MPI_UNDEFINED, &found[0]);
  MPI_Type_create_f90_real(7, MPI_UNDEFINED, &found[1]);
  MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &found[2]);
  MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &found[3]);
  EXPECT_THAT(found, testing::ElementsAre(found[1], found[0], MPI_COMPLEX16, MPI_DOUBLE_INT));
  int arguments[2];
  MPI_Type_get_contents(found[0], 2, 0, 0, arguments, nullptr, nullptr);
  EXPECT_THAT(arguments, testing::ElementsAre(7, MPI_UNDEFINED));
  double sum = 1;
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, found[0], MPI_SUM, comm);
  EXPECT_EQ(sum, size);
  expect_error(MPI_Type_free(&found[0]), MPI_ERR_TYPE, "predefined");
  expect_error(MPI_Type_create_f90_integer(39, &found[0]), MPI_ERR_ARG, "r is 39");
}

TEST_F(Datatypes, ADuplicateHasTheAttributesButNotTheName) {
  int keyval = 0;
  MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, &keyval, nullptr);
  MPI_Datatype original = every_other_int();
  MPI_Type_set_attr(original, keyval, &keyval);
  MPI_Type_set_name(original, "even  ");
  MPI_Datatype duplicate = make(MPI_Type_dup, original);
  void* value = nullptr;
  int found = 0;
  MPI_Type_get_attr(duplicate, keyval, &value, &found);
  EXPECT_EQ(value, &keyval);
  MPI_Type_delete_attr(duplicate, keyval);
  MPI_Type_get_attr(duplicate, keyval, &value, &found);
  EXPECT_EQ(found, 0);
  MPI_Type_free_keyval(&keyval);
  char name[MPI_MAX_OBJECT_NAME];
  MPI_Type_get_name(original, name, &found);
  EXPECT_STREQ(name, "even");
  MPI_Type_get_name(duplicate, name, &found);
  EXPECT_STREQ(name, "");
}

TEST_F(Datatypes, AMessageOutlivesItsTypesAndMayUseAbsoluteAddresses) {
  for (const int count : kCounts) {
    const Placed<int> sent = to_send(spaced(pattern(count, rank)));
    const Placed<int> received = to_receive(std::vector<int>(2 * count + 1, -1));
    MPI_Aint address = 0;
    MPI_Get_address(received.data() + 1, &address);
    MPI_Datatype types[2];
    MPI_Type_vector(count, 1, 2, MPI_INT, &types[0]);
    MPI_Type_create_hindexed_block(1, 1, &address, types[0], &types[1]);
    MPI_Type_commit(&types[0]);
    MPI_Type_commit(&types[1]);
    MPI_Request requests[2];
    MPI_Irecv(MPI_BOTTOM, 1, types[1], previous, 0, comm, &requests[0]);
    MPI_Type_free(&types[1]);
    MPI_Isend(sent.data(), 1, types[0], next, 0, comm, &requests[1]);
    MPI_Type_free(&types[0]);
    EXPECT_EQ(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
    IntList expected = spaced(pattern(count, previous));
    expected.insert(expected.begin(), -1);
    EXPECT_EQ(received.read(), expected);
  }
}

// It goes in pieces once it is received, which no rank does at first.
TEST_F(Datatypes, AMessageWithGapsThatIsSmallEnoughToBufferNeedsNoReceive) {
  constexpr int kCount = 6000;
  MPI_Datatype every_other = make(MPI_Type_vector, kCount, 1, 2, MPI_INT);
  const std::vector<int> sent = pattern(2 * kCount, rank);
  std::vector<int> got(2 * std::size_t{kCount}, -1);
  EXPECT_EQ(MPI_Send(sent.data(), 1, every_other, next, 0, comm), MPI_SUCCESS);
  EXPECT_EQ(MPI_Recv(got.data(), 1, every_other, previous, 0, comm, MPI_STATUS_IGNORE), MPI_SUCCESS);
  std::vector<int> expected = pattern(2 * kCount, previous);
  for (std::size_t gap = 1; gap < expected.size(); gap += 2) {
    expected[gap] = -1;
  }
  EXPECT_TRUE(got == expected);
}

TEST_F(Datatypes, UnpackingUndoesPackingAndLeavesTheGapsAlone) {
  MPI_Datatype type = every_other_int();
  for (const int count : kCounts) {
    const int size_bytes = 1 + count * static_cast<int>(sizeof(int));
    const Placed<char> packed = to_send(std::vector<char>(size_bytes));
    const Placed<int> data = to_receive(spaced(pattern(count, 1)));
    int position = 1;
    MPI_Pack(data.data(), count, type, packed.data(), size_bytes, &position, comm);
    data.write(spaced(pattern(count, 2)));
    position = 1;
    MPI_Unpack(packed.data(), size_bytes, &position, data.data(), count, type, comm);
    EXPECT_EQ(data.read(), spaced(pattern(count, 1)));
  }
}

TEST_F(Datatypes, APairTravelsWithoutPaddingAndPartsOfATypeAreCounted) {
  MPI_Datatype members = make_struct({0, 8, 16, 32}, {MPI_DOUBLE, MPI_INT, MPI_DOUBLE_INT, MPI_CHAR});
  const Placed<char> sent = to_send(std::vector<char>(64));
  const Placed<char> received = to_receive(std::vector<char>(128));
  MPI_Status status;
  MPI_Sendrecv(sent.data(), 2, MPI_DOUBLE_INT, next, 0, received.data(), 2, members, previous, 0, comm,
               &status);
  EXPECT_EQ(count_of(status, MPI_BYTE), 24);
  EXPECT_EQ(count_of(status, members), MPI_UNDEFINED);
  int elements = 0;
  MPI_Get_elements(&status, members, &elements);
  EXPECT_EQ(elements, 4);
  MPI_Get_elements(&status, MPI_LONG_DOUBLE_INT, &elements);
  EXPECT_EQ(elements, MPI_UNDEFINED);

  const int bytes_of_elements[] = {0, 8, 12, 20, 24, 25, 33, 37, 45};
  for (int count = 0; count < std::ssize(bytes_of_elements); ++count) {
    MPI_Status_set_elements(&status, members, count);
    EXPECT_EQ(count_of(status, MPI_BYTE), bytes_of_elements[count]);
    MPI_Get_elements(&status, members, &elements);
    EXPECT_EQ(elements, count);
  }
}

TEST_F(Datatypes, CollectivesLeaveTheGapsAlone) {
  MPI_Datatype type = every_other_int();
  const Placed<int> data = to_receive(spaced(pattern(3, rank)));
  MPI_Datatype fleeting;
  MPI_Request request;
  MPI_Type_dup(type, &fleeting);
  MPI_Ibcast(data.data(), 3, fleeting, size - 1, comm, &request);
  MPI_Type_free(&fleeting);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_EQ(data.read(), spaced(pattern(3, size - 1)));

  IntList ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  const Placed<int> gathered = to_receive(std::vector<int>(2 * size, -1));
  MPI_Gather(to_send<int>({rank}).data(), 1, MPI_INT, gathered.data(), 1, type, 0, comm);
  EXPECT_EQ(gathered.read(), rank == 0 ? spaced(ranks) : IntList(2 * size, -1));
  gathered.write({rank}, 2 * rank);
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, gathered.data(), 1, type, comm);
  EXPECT_EQ(gathered.read(), spaced(ranks));

  const Placed<int> terms = to_send(std::vector<int>{1, 77, rank, 77});
  const Placed<int> sums = to_receive(std::vector<int>(4, -1));
  MPI_Iallreduce(terms.data(), sums.data(), 2, type, MPI_SUM, comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Allreduce(MPI_IN_PLACE, sums.data(), 2, type, MPI_MAX, comm);
  MPI_Reduce_local(terms.data(), sums.data(), 2, type, MPI_SUM);
  EXPECT_EQ(sums.read(), spaced({size + 1, size * (size - 1) / 2 + rank}));
}

TEST_F(Datatypes, PairsReduceWithinATypeThatHasNoRoomForTheirPadding) {
  struct [[gnu::packed]] Tight {
    double value;
    int index;
  };
  const Placed<Tight> placed = to_receive<Tight>({{1.0 * rank, rank}, {-1.0 * rank, rank}});
  MPI_Datatype type = make(MPI_Type_create_resized, MPI_DOUBLE_INT, 0, 12);
  MPI_Allreduce(MPI_IN_PLACE, placed.data(), 2, type, MPI_MAXLOC, comm);
  const std::vector<Tight> pairs = placed.read();
  EXPECT_TRUE(pairs[0].value == size - 1 && pairs[0].index == size - 1);
  EXPECT_TRUE(pairs[1].value == 0 && pairs[1].index == 0);
}

TEST_F(Datatypes, External32IsBigEndianWithFixedSizes) {
  struct Record {
    long double real;
    long number;
    float complex[2];
    wchar_t letter;
    std::int16_t pair_value;
    int pair_index;
  };
  MPI_Datatype type = make_struct({0, 16, 24, 32, 36},
                                  {MPI_LONG_DOUBLE, MPI_LONG, MPI_C_FLOAT_COMPLEX, MPI_WCHAR, MPI_SHORT_INT});
  const Record record{-1.5L, -2, {1, 2}, L'\u20ac', 0x102, 0x3040506};
  std::vector<unsigned char> expected{0xbf, 0xff, 0x80};
  expected.resize(16);
  expected.insert(expected.end(),
                  {0xff, 0xff, 0xff, 0xfe, 0x3f, 0x80, 0, 0, 0x40, 0, 0, 0, 0x20, 0xac, 1, 2, 3, 4, 5, 6});
  MPI_Aint size_bytes = 0;
  MPI_Pack_external_size("external32", 1, type, &size_bytes);
  const auto packed = to_receive(std::vector<unsigned char>(size_bytes));
  MPI_Aint position = 0;
  MPI_Pack_external("external32", to_send<Record>({record}).data(), 1, type, packed.data(), size_bytes,
                    &position);
  EXPECT_EQ(packed.read(), expected);

  const Placed<Record> unpacked = to_send(std::vector<Record>(1));
  position = 0;
  MPI_Unpack_external("external32", packed.data(), size_bytes, &position, unpacked.data(), 1, type);
  const Record copy = unpacked.at(0);
  EXPECT_EQ(position, size_bytes);
  EXPECT_TRUE(copy.real == record.real && copy.number == record.number &&
              copy.complex[1] == record.complex[1]);
  EXPECT_TRUE(copy.letter == record.letter && copy.pair_index == record.pair_index);
}

TEST_F(Datatypes, OneBufferCannotLieBothOnTheHostAndOnAGpu) {
  const Placed<int> placed = to_send<int>({1});
  const IntList on_heap{2};
  const int on_stack = 3;
  std::vector<MPI_Aint> addresses(3);
  MPI_Get_address(on_heap.data(), &addresses[0]);
  MPI_Get_address(placed.data(), &addresses[1]);
  MPI_Get_address(&on_stack, &addresses[2]);
  MPI_Datatype type = make_struct(addresses, {MPI_INT, MPI_INT, MPI_INT});
  IntList packed(3);
  int position = 0;
  const int code = MPI_Pack(MPI_BOTTOM, 1, type, packed.data(), 12, &position, comm);
  if (send_memory() == MemoryKind::kHost) {
    EXPECT_EQ(packed, (IntList{2, 1, 3}));
  } else {
    expect_error(code, MPI_ERR_BUFFER, "inbuf lies in both host and GPU memory");
  }
}

TEST_F(Datatypes, BadArgumentsAreNamed) {
  int data[4] = {};
  const int lengths[] = {1, -1};
  MPI_Datatype type = MPI_INT;
  expect_error(MPI_Type_free(&type), MPI_ERR_TYPE, "MPI_INT, which is predefined");
  expect_error(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT, "count is -1");
  expect_error(MPI_Type_indexed(2, lengths, data, MPI_INT, &type), MPI_ERR_ARG,
               "array_of_blocklengths[1] is -1");
  expect_error(MPI_Type_vector_c(2, 1, INT64_MAX / 2, MPI_INT, &type), MPI_ERR_ARG, "63 bits");
  expect_error(MPI_Type_create_subarray(1, lengths, lengths, lengths, MPI_ORDER_C, MPI_INT, &type),
               MPI_ERR_ARG, "array_of_starts[0] is 1");

  MPI_Type_contiguous(2, MPI_INT, &type);
  MPI_Datatype stale = type;
  expect_error(MPI_Bcast(data, 1, type, 0, comm), MPI_ERR_TYPE, "not committed");
  MPI_Type_free(&type);
  expect_error(MPI_Bcast(data, 1, stale, 0, comm), MPI_ERR_TYPE, "was freed");

  type = every_other_int();
  expect_error(MPI_Bcast(nullptr, 2, type, 0, comm), MPI_ERR_BUFFER, "null pointer");
  expect_error(MPI_Bcast_c(data, INT64_MAX / 5, type, 0, comm), MPI_ERR_COUNT, "overflows");
  expect_error(MPI_Allreduce(MPI_IN_PLACE, data, 1, make_struct({0, 4}, {MPI_INT, MPI_FLOAT}), MPI_SUM, comm),
               MPI_ERR_OP, "differ in type");
  char packed[8] = {};
  int position = 1;
  expect_error(MPI_Pack(data, 2, type, packed, 8, &position, comm), MPI_ERR_TRUNCATE,
               "8 bytes at position 1");
  expect_error(MPI_Unpack(packed, 8, &position, data, 2, type, comm), MPI_ERR_TRUNCATE, "insize is 8");
  MPI_Aint size_bytes = 0;
  expect_error(MPI_Pack_external_size("other", 1, type, &size_bytes), MPI_ERR_UNSUPPORTED_DATAREP, "other");
}

}  // namespace
}  // namespace weft::test
