#include "mpi_shim/rules/agreement.h"

#include <array>

namespace weft::mpi {

void Outcome::agree(coll::Team& team) const {
  const std::int32_t mine = ok() ? team.size() : team.rank();
  std::int32_t first = 0;
  check(team.run({.kind = coll::Collective::Kind::kAllreduce,
                  .input = buffer_of(std::span(&mine, 1)),
                  .output = buffer_of(std::span(&first, 1)),
                  .combination = {{ElementType::kInt32, Operator::kMin}}}));
  if (first == team.size()) {
    return;
  }
  struct Notice {
    ErrorClass error_class{};
    std::array<char, 500> message{};
  } notice;
  if (failure_) {
    // Another process need not know a class that the program has added.
    notice.error_class = is_added(failure_->error_class) ? ErrorClass::kOther : failure_->error_class;
    failure_->message.copy(notice.message.data(), notice.message.size() - 1);
  }
  notice = spread(team, notice, first);
  if (failure_) {
    throw Error(*failure_);
  }
  reject(notice.error_class, "in rank ", first, ", ", notice.message.data());
}

}  // namespace weft::mpi
