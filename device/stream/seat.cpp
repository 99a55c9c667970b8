#include "device/stream/seat.h"

namespace weft::device::stream {

Seat::Seat(List& taken, const Context& context, int blocks, Station* rival)
    : taken_(taken), context_(context), blocks_(blocks), rival_(rival) {
  if (rival != nullptr) {
    turn_.emplace(*rival);
  }
  taken_.push_back(this);
}

int Seat::blocks_in(const List& taken, const Context& context) {
  int blocks = 0;
  for (const Seat* seat : taken) {
    blocks += &seat->context_ == &context ? seat->blocks_ : 0;
  }
  return blocks;
}

Status Seat::launch(CUstream stream, FunctionRef<Status(CUstream)> submit) {
  if (!turn_) {
    return submit(stream);
  }
  WEFT_TRY(rival_->graph_order().follow_graphs(stream));
  WEFT_TRY(submit(stream));
  // The kernel runs now. These fail only with the context, which the wait for the kernel reports.
  std::ignore = turn_->record(stream);
  std::ignore = rival_->graph_order().precede_graphs(*turn_);
  return {};
}

}  // namespace weft::device::stream
