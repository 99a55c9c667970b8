#pragma once

#include <functional>
#include <optional>

#include "host/proxy/host_origin.h"
#include "host/proxy/kernel_origin.h"
#include "host/proxy/target.h"

namespace weft::proxy {

// Puts the parts of a member together, and sees to the team's failure and its end.
class TeamMember final : public Member, public ListNode {
 public:
  // `on_end` runs last in the destructor.
  TeamMember(Lane& lane, am::Service& active_messages, Options options, std::size_t credit_bytes,
             std::function<void()> on_end);
  TeamMember(const TeamMember&) = delete;
  TeamMember& operator=(const TeamMember&) = delete;
  ~TeamMember() override;

  void add_window(std::uint32_t number, const Region& region) override;
  void remove_window(std::uint32_t number) override;
  Result<std::uint32_t> add_handler(am::HandlerKey handler, am::Kind kind) override;
  Status put(int rank, std::uint32_t window, std::size_t offset_bytes, Bytes source) override;
  Status publish_puts(int rank) override;
  Status notify(int rank, abi::Change change, std::uint32_t signal, std::uint64_t value) override;
  Status quiet() override;
  Status failure() override;
  void fail(const Status& cause) override;
  void start_leaving() override;
  Status leave() override;

  // ---- For the service

  bool is_named(ContextId context, int rank) const { return core_.context == context && core_.rank == rank; }
  void on_message(Peer source, const Header& header, Bytes payload);
  // True if anything happened.
  bool advance();
  // For the failures that take longer to look for. True if it found one.
  bool check_health();
  // Whether there may be work for which no doorbell rings.
  bool must_be_polled() const;

 private:
  bool is_over() const { return has_left_ && others_left_ == core_.size() - 1; }
  bool has_report() const;
  bool take_report();
  void on_leaving(int rank);
  Status departure_of(int rank) const;
  Status pass_on_calls();
  Status check_may_wait(std::string_view call) const;
  Status wait_until(std::string_view what, FunctionRef<bool()> done);

  Core core_;
  std::optional<RequestRing> ring_;  // if there is a GPU
  Streams streams_;
  std::optional<KernelOrigin> kernels_;  // likewise
  HostOrigin host_;
  Target target_;
  std::function<void()> on_end_;

  bool is_report_the_cause_ = false;
  bool has_left_ = false;
  std::vector<bool> has_other_left_;  // by rank
  int others_left_ = 0;
};

}  // namespace weft::proxy
