#pragma once

#include <vector>

#include "ucx_backend/link.h"
#include "ucx_backend/pool.h"
#include "ucx_backend/worker.h"

namespace weft::ucx {

// Follows the operations of all links, from the UCP call that starts one to its completion.
//
// UCX calls back from inside almost any of its functions, and restricts what a callback may do. So callbacks
// only take notes, on which the transport's poll() acts once UCX has returned.
class Operations {
 public:
  explicit Operations(Worker& worker) : worker_(worker) {}

  Operation& begin(Link& link, Operation::Kind kind, Completion* completion = nullptr);
  // Once, for the UCP call that starts the operation. `space` is that of its local buffer.
  static ucp_request_param_t parameters_for(Operation& operation, const MemorySpace* space = nullptr);
  // Takes what that call returned: a request whose callback will come, or the outcome.
  void follow(Operation& operation, ucs_status_ptr_t request);

  // Starts a flush, which ends when the peer has all that was sent or put so far.
  void flush(Link& link, Completion* flushed);
  // Needs nothing from the peer, and makes UCP end every operation on the link.
  void close_endpoint(Link& link);

  void note_failure(Link& link, ucs_status_t status);
  bool has_notes() const { return !ended_.empty() || !failed_.empty(); }
  // The links that have failed, until the transport takes them off.
  std::vector<Link*>& failed() { return failed_; }

  // True if any had ended.
  bool retire_ended();
  void retire(Operation& operation, Status outcome);
  // Leaves their completions untouched.
  void abandon_ended();

 private:
  static void on_done(void* request, ucs_status_t status, void* operation);
  static void on_fetched(void* request, ucs_status_t status, std::size_t size_bytes, void* operation);

  void note_end(Operation& operation, ucs_status_t status);
  void retire_as_noted(Operation& operation);
  Pool<Operation>& pool_for(Operation::Kind kind);

  Worker& worker_;
  Pool<Operation> messages_;  // apart, since their buffers are large and the others may be many
  Pool<Operation> others_;
  std::vector<Operation*> ended_;
  std::vector<Link*> failed_;
};

}  // namespace weft::ucx
