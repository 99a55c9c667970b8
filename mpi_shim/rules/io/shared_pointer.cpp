#include "mpi_shim/rules/io/shared_pointer.h"

#include "mpi_shim/rules/datatypes.h"
#include "mpi_shim/rules/process.h"

namespace weft::mpi::io {

void SharedPointer::open(coll::Team& team) {
  if (team.size() == 1) {
    return;
  }
  auto created = rma::Window::create(process().instance->rma(), team.group(), team.next_child_context(),
                                     {.size_bytes = team.rank() == 0 ? sizeof(Integer) : 0});
  check(created.status());
  window_ = std::move(*created);
}

void SharedPointer::close() {
  if (const std::unique_ptr<rma::Window> window = std::move(window_)) {
    check(window->free());
  }
}

Integer SharedPointer::update(rma::Update::Kind kind, Integer operand) {
  if (window_ == nullptr) {
    return std::exchange(alone_, kind == rma::Update::Kind::kReplace ? operand : aint_add(alone_, operand));
  }
  Integer previous = 0;
  Completion done;
  check(window_->fetch_and_op(&operand, &previous, {}, {kind, {ElementType::kInt64, Operator::kSum}}, &done));
  check(window_->wait_for(done));
  return previous;
}

}  // namespace weft::mpi::io
