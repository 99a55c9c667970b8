#pragma once

// Blocking on the program's requests. Other threads run meanwhile, so no wait keeps anything but the
// program's own array.

#include "mpi_shim/rules/process.h"
#include "mpi_shim/rules/request_arrays.h"

namespace weft::mpi {

// Such as "array_of_requests[3]".
std::string name_of_element(Integer index);
[[noreturn, gnu::cold]] void reject_element(RequestHandle request, Integer index);

// Null for MPI_REQUEST_NULL and for an idle persistent request.
inline Operation* active_element(RequestHandle request, Integer index) {
  Operation* operation = process().requests.find(request);
  if (operation == nullptr) [[unlikely]] {
    if (!request.is_null()) {
      reject_element(request, index);
    }
    return nullptr;
  }
  return operation->is_idle() ? nullptr : operation;
}

// A receive from any source is in doubt while the death of a possible sender has not been acknowledged.
inline Status find_doubt(const Operation& operation) {
  return process().lane().saw_departure() && operation.request == &operation.receive
             ? operation.receive.find_doubt()
             : Status();
}
void reject_if_in_doubt(const Operation& operation);

void wait_for(Operation& operation);
// Returns at once if none is active. A doubt that does not end the wait counts as any other obstacle.
enum class Doubts : std::uint8_t { kEndTheWait, kAreObstacles };
void wait_for_any(const Requests& requests, Doubts doubts);

// The waits of one MPI_Waitall.
class WaitForEach final : private Awaited {
 public:
  explicit WaitForEach(const Requests& requests) : requests_(requests) {}

  // Returns early if any request has broken: the rank that this one needs may be waiting for us.
  void wait_for_element(Integer index, Operation& operation);

 private:
  std::string describe() const override;
  void list_awaited(std::vector<Peer>& peers) const override;
  Status obstacle() override;
  bool may_be_over() const override;

  const Requests& requests_;
  Integer index_ = 0;
  Operation* operation_ = nullptr;
  bool has_given_up_ = false;
  bool has_seen_the_rest_ = false;
};

}  // namespace weft::mpi
