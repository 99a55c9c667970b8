#pragma once

#include <list>

#include "device/stream/turn.h"
#include "host/base/function_ref.h"

namespace weft::device::stream {

// The multiprocessors that a blocking collective holds. It is made and destroyed under the lane's lock.
class Seat {
 public:
  using List = std::list<const Seat*>;

  // `rival` is the station of graphs beside which the call does not fit, or null.
  Seat(List& taken, const Context& context, int blocks, Station* rival);
  Seat(const Seat&) = delete;
  Seat& operator=(const Seat&) = delete;
  ~Seat() { taken_.remove(this); }

  static int blocks_in(const List& taken, const Context& context);

  // With the context current, and without the lock.
  Status launch(CUstream stream, FunctionRef<Status(CUstream)> submit);

 private:
  List& taken_;
  const Context& context_;
  int blocks_;
  Station* rival_;
  std::optional<Turn> turn_;
};

}  // namespace weft::device::stream
