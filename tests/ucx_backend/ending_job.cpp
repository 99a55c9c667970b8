// A job whose ranks end as soon as they may, so that many find their peers gone. Each sends its last messages
// to ranks that it has not yet connected to. It prints nothing unless a message is lost.

#include <array>

#include "host/engine/job.h"
#include "host/shm/shm_transport.h"
#include "runtime/ucx_module.h"
#include "tests/support/pattern.h"

namespace weft::test {
namespace {

constexpr std::array<int, 3> kDistances = {3, 7, 13};

std::string last_words(int rank, int distance) {
  return pattern(distance == kDistances.back() ? 100'000 : 5000, rank);
}

Status exchange_last_words(Messenger& messenger, const Channel& channel) {
  const int size = channel.size();
  for (const int distance : kDistances) {
    const int behind = (channel.rank + size - distance % size) % size;
    const std::string outgoing = last_words(channel.rank, distance);
    const std::string incoming(outgoing.size(), '?');
    SendRequest sent;
    ReceiveRequest received;
    messenger.send(channel, (channel.rank + distance) % size, distance, buffer_of(outgoing), sent);
    messenger.receive(channel, behind, distance, buffer_of(incoming), received);
    const Status send_outcome = messenger.lane().wait(sent);
    WEFT_TRY(messenger.lane().wait(received));
    WEFT_TRY(send_outcome);
    if (incoming != last_words(behind, distance)) {
      return error(Code::kMismatch, "wrong bytes from rank ", behind);
    }
  }
  return {};
}

Status run_rank() {
  using Made = Result<std::unique_ptr<Transport>>;

  Result<std::unique_ptr<Bootstrap>> opened = open_bootstrap();
  WEFT_TRY(opened.status());
  Bootstrap& bootstrap = **opened;
  const Settings settings{.transport = Settings::kUcxOnly};
  const ProcessId self = process_id(bootstrap.job_name(), bootstrap.rank());
  Lane lane(self);
  Messenger messenger(lane);
  const auto open_near = [&]() -> Made {
    Result<std::unique_ptr<shm::ShmTransport>> transport = shm::ShmTransport::open(lane, self, settings);
    WEFT_TRY(transport.status());
    return {std::move(*transport)};
  };
  const auto open_far = [&](bool /*on_one_machine*/) {
    return runtime::open_ucx_transport(lane, self, ucx::Reach::kThisMachine);
  };
  Result<Job> job = join_job(messenger, bootstrap, settings, {open_near, open_far});
  WEFT_TRY(job.status());
  WEFT_TRY(exchange_last_words(messenger, job->channel));
  WEFT_TRY(leave_job(messenger, *job));
  return bootstrap.finalize();
}

}  // namespace
}  // namespace weft::test

int main() {
  const weft::Status status = weft::test::run_rank();
  if (!status.ok()) {
    weft::report(status.message());
  }
  return status.ok() ? 0 : 1;
}
