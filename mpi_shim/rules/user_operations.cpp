#include "host/layout/pack.h"
#include "mpi_shim/rules/buffers.h"
#include "mpi_shim/rules/operations.h"

namespace weft::mpi {
namespace {

// Gives the program's function the packed elements as its datatype lays them out. The program may free the
// operation and the datatype meanwhile.
class FunctionOperator final : public UserOperator {
 public:
  FunctionOperator(const UserOperation& operation, DatatypeHandle datatype, LayoutPtr layout)
      : UserOperator(std::max<std::size_t>(layout->size_bytes(), 1), operation.commutes),
        function_(operation.function),
        datatype_(datatype),
        layout_(std::move(layout)) {
    datatypes_.lend(datatype_);
  }
  ~FunctionOperator() override { datatypes_.take_back(datatype_); }

  Status apply(const std::byte* left, std::byte* right, std::size_t count) override {
    const std::size_t batch = most_at_once();
    for (std::size_t done = 0; done < count; done += batch) {
      const std::size_t offset = done * element_bytes();
      const std::size_t length = std::min(batch, count - done);
      if (layout_->is_dense()) {
        call(displace(left + offset, -layout_->root().offset),
             displace(right + offset, -layout_->root().offset), length);
      } else {
        WEFT_TRY(apply_laid_out(left + offset, right + offset, length));
      }
    }
    return {};
  }

 private:
  static constexpr std::int64_t kAlignment = alignof(std::max_align_t);
  static constexpr std::int64_t kBatchBytes = 64 * kKiB;

  // Copies that overlap or stand still cannot be laid out together.
  std::size_t most_at_once() const {
    if (layout_->is_dense()) {
      return static_cast<std::size_t>(function_.max_count);
    }
    const std::int64_t extent = std::abs(layout_->extent());
    return extent < layout_->true_bounds().length() ? 1 : static_cast<std::size_t>(kBatchBytes / extent + 1);
  }

  void call(std::byte* left, std::byte* right, std::size_t count) const {
    function_(left, right, static_cast<Integer>(count), datatype_);
  }

  Status apply_laid_out(const std::byte* left, std::byte* right, std::size_t count) {
    Result<OffsetRange> span = span_of(*layout_, count);
    WEFT_TRY(span.status());
    const std::int64_t first = span->begin & -kAlignment;
    const std::size_t room = round_up(static_cast<std::size_t>(span->end - first), kAlignment);
    if (room > room_bytes_) {
      // Not zeroed: a type of far-apart addresses touches few of its pages.
      room_.reset(new (std::nothrow) std::byte[2 * room]);
      room_bytes_ = room_ != nullptr ? room : 0;
    }
    if (room_ == nullptr) {
      return error(Code::kOutOfResources, "there is no memory for two elements of a datatype that spans ",
                   room, " bytes");
    }
    std::byte* const terms = displace(room_.get(), -first);
    std::byte* const results = displace(room_.get() + room, -first);
    const std::size_t size_bytes = count * element_bytes();
    unpack(view_of(terms, *layout_, count), 0, {left, size_bytes});
    unpack(view_of(results, *layout_, count), 0, {right, size_bytes});
    call(terms, results, count);
    pack(view_of(results, *layout_, count), 0, {right, size_bytes});
    return {};
  }

  DatatypeTable& datatypes_ = process().datatypes;
  UserFunction function_;
  DatatypeHandle datatype_;
  LayoutPtr layout_;
  std::unique_ptr<std::byte[]> room_;
  std::size_t room_bytes_ = 0;  // for each operand
};

}  // namespace

std::unique_ptr<UserOperator> make_user_operator(OpHandle op, DatatypeHandle datatype) {
  return std::make_unique<FunctionOperator>(process().operations.get(op, "op"), datatype,
                                            committed_datatype(datatype).layout);
}

void op_create(UserFunction user_fn, Integer commute, OpHandle& op) {
  const auto [handle, operation] = process().operations.add_object();
  operation = {user_fn, commute != 0};
  op = handle;
}

void op_free(OpHandle& op) {
  if (is_predefined(op) && !op.is_null()) {
    reject(ErrorClass::kOp, "op is ", Predefined<Kind::kOp>::kNames[op.id], ", which cannot be freed");
  }
  process().operations.get(op, "op");
  process().operations.recycle(std::exchange(op, predefined::kOpNull));
}

void op_commutative(OpHandle op, Integer& commute) {
  if (is_predefined(op) && !op.is_null()) {
    commute = op == predefined::kReplace || op == predefined::kNoOp ? 0 : 1;
  } else {
    commute = process().operations.get(op, "op").commutes ? 1 : 0;
  }
}

}  // namespace weft::mpi
