// A rank of the jobs in container_test.cpp. Usage: scenario [--forbid SYSTEM_CALL]... NAME

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <map>
#include <thread>

#include "runtime/instance.h"
#include "tests/support/pattern.h"

namespace weft {
namespace {

using coll::Collective;
using runtime::Instance;

// As a container's policy does.
void forbid(std::string_view name) {
  const std::map<std::string_view, std::uint32_t> numbers = {{"process_vm_readv", SYS_process_vm_readv},
                                                             {"pidfd_open", SYS_pidfd_open}};
  std::array<sock_filter, 4> filter = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, numbers.at(name), 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{filter.size(), filter.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
    std::perror("seccomp");
    _exit(1);
  }
}

Status expect(bool condition, std::string_view claim) {
  return condition ? Status() : error(Code::kMismatch, "it is not true that ", claim);
}

Status exchange(Instance& weft, int to, int from, std::size_t size_bytes) {
  const Channel& channel = weft.world().channel();
  const std::string outgoing = test::pattern(size_bytes, static_cast<std::uint64_t>(channel.rank));
  const std::string incoming(size_bytes, '\0');
  SendRequest send;
  ReceiveRequest receive;
  weft.messenger().receive(channel, from, 0, test::buffer_of(incoming), receive);
  weft.messenger().send(channel, to, 0, test::buffer_of(outgoing), send);
  const Status sent = weft.lane().wait(send);
  WEFT_TRY(weft.lane().wait(receive));
  WEFT_TRY(sent);
  return expect(incoming == test::pattern(size_bytes, static_cast<std::uint64_t>(from)),
                "the message is intact");
}

Status move_data(Instance& weft) {
  coll::Team& world = weft.world();
  for (int distance = 1; distance < world.size(); ++distance) {
    for (const std::size_t size_bytes : {std::size_t{8}, 4 * kMiB}) {
      WEFT_TRY(exchange(weft, (world.rank() + distance) % world.size(),
                        (world.rank() + world.size() - distance) % world.size(), size_bytes));
    }
  }
  std::vector<float> ones(2 * kMiB, 1);
  const Buffer buffer = Buffer::host(ones.data(), ones.size() * sizeof(float));
  WEFT_TRY(world.run({.kind = Collective::Kind::kAllreduce,
                      .input = buffer,
                      .output = buffer,
                      .combination = {{ElementType::kFloat}}}));
  WEFT_TRY(expect(world.last_path().starts_with("shared memory"), "the sum went through shared memory"));
  return expect(std::count(ones.begin(), ones.end(), world.size()) == std::ssize(ones), "the sum is right");
}

Status many_barriers(Instance& weft) {
  for (int count = 0; count < 10000; ++count) {
    WEFT_TRY(weft.world().run({}));
  }
  return {};
}

Status wait_for_a_sleeper(Instance& weft) {
  WEFT_TRY(weft.world().run({}));
  const std::clock_t start = std::clock();
  if (weft.world().rank() == 0) {
    std::this_thread::sleep_for(std::chrono::seconds(2));
  }
  WEFT_TRY(weft.world().run({}));
  return expect(std::clock() - start < CLOCKS_PER_SEC / 5, "the wait used under a tenth of a core");
}

// The ranks are so far apart that start-up has not connected them.
Status lose_a_stranger(Instance& weft) {
  constexpr int kVictim = 3;
  WEFT_TRY(exchange(weft, weft.world().rank(), weft.world().rank(), 8));
  if (weft.world().rank() == kVictim) {
    _exit(7);
  }
  if (weft.world().rank() == 0) {
    ReceiveRequest receive;
    weft.messenger().receive(weft.world().channel(), kVictim, 0, {}, receive);
    std::puts(std::string(weft.lane().wait(receive).message()).c_str());
  }
  return {};
}

// Rank 0 comes last to every collective, and so never waits.
Status match_while_late(Instance& weft) {
  coll::Team& world = weft.world();
  WEFT_TRY(world.run({}));
  SendRequest send;
  ReceiveRequest receive;
  if (world.rank() == 0) {
    weft.messenger().receive(world.channel(), 1, 0, {}, receive);
  }
  for (int round = 0; round < 50; ++round) {
    if (world.rank() == 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    } else if (round == 1) {
      weft.messenger().send(world.channel(), 0, 0, {}, send, SendMode::kSynchronous);
    }
    WEFT_TRY(world.run({}));
  }
  return expect(world.rank() == 0 ? receive.done() : send.done(), "the message was matched");
}

// Rank 0 has sent its board's handle, and dies before rank 3 first contacts it.
Status lose_the_boards_owner(Instance& weft) {
  if (weft.world().rank() == 0) {
    alarm(1);
  } else if (weft.world().rank() == 3) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1300));
  }
  const Status status = weft.world().run({});
  std::printf("rank %d: %s\n", weft.world().rank(), std::string(status.message()).c_str());
  return {};
}

Status run(std::string_view name) {
  const std::map<std::string_view, Status (*)(Instance&)> scenarios = {
      {"move-data", move_data},
      {"many-barriers", many_barriers},
      {"wait-for-a-sleeper", wait_for_a_sleeper},
      {"match-while-late", match_while_late},
      {"lose-the-boards-owner", lose_the_boards_owner},
      {"lose-a-stranger", lose_a_stranger}};
  Result<std::shared_ptr<Instance>> weft = Instance::start();
  WEFT_TRY(weft.status());
  WEFT_TRY(expect(std::getenv("PMI_FD") == nullptr, "the launcher's socket is hidden from child programs"));
  WEFT_TRY(scenarios.at(name)(**weft));
  if ((*weft)->world().rank() == 0) {
    std::printf("%d ranks passed\n", (*weft)->world().size());
  }
  return (*weft)->finalize();
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) {
  for (int index = 2; index < argc - 1; index += 2) {
    weft::forbid(argv[index]);
  }
  const weft::Status status = weft::run(argv[argc - 1]);
  if (!status.ok()) {
    weft::report(status.message());
  }
  return status.ok() ? 0 : 1;
}
