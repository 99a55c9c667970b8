// The ranks vote three times: on what they have, on the communicator's id, and on whether it is ready. Any of
// them can veto, and the last vote is repeated while NCCL is connecting. So no rank waits inside NCCL for one
// that has died or failed.

#include "coll/nccl/set_up.h"

#include <cstring>
#include <map>

#include "host/messaging/setup_collectives.h"

namespace weft::coll::nccl {
namespace {

using device::Driver;

constexpr std::chrono::milliseconds kVotePeriod(5);

struct Equipment {
  int version = 0;
  int capability_major = 0;
  std::array<char, sizeof(CUuuid)> gpu{};
};

// NCCL works in the primary context, whichever is current.
Status check_is_primary(const device::Context& context, CUdevice gpu) {
  const Driver& driver = context.driver();
  unsigned flags = 0;
  int is_active = 0;
  CUcontext primary = nullptr;
  WEFT_TRY(driver.call(&Driver::device_primary_ctx_get_state, gpu, &flags, &is_active));
  if (is_active != 0) {
    WEFT_TRY(driver.call(&Driver::device_primary_ctx_retain, &primary, gpu));
    driver.device_primary_ctx_release(gpu);
  }
  return primary == context.handle()
             ? Status()
             : error(Code::kUnsupported, "the stream is not in its GPU's primary context");
}

Result<Equipment> find_equipment(Service& service, const device::Context& context) {
  Result<Library> library = service.library();
  WEFT_TRY(library.status());
  Equipment equipment{.version = library->version};
  std::memcpy(equipment.gpu.data(), &context.gpu(), equipment.gpu.size());
  CUdevice gpu = 0;
  WEFT_TRY(context.driver().call(&Driver::device_get, &gpu, context.ordinal()));
  WEFT_TRY(context.driver().call(&Driver::device_get_attribute, &equipment.capability_major,
                                 CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu));
  WEFT_TRY(check_is_primary(context, gpu));
  return equipment;
}

Result<Abilities> judge(const std::vector<Equipment>& ranks) {
  const int version = ranks.front().version;
  Abilities abilities{static_cast<int>(ranks.size()), version >= kFirstVersionWithFp8};
  std::map<decltype(Equipment::gpu), std::size_t> owners;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    if (ranks[rank].version != version) {
      return error(Code::kMismatch, "rank 0 has version ", describe_version(version), ", but rank ", rank,
                   " has ", describe_version(ranks[rank].version));
    }
    if (const auto [owner, is_first] = owners.emplace(ranks[rank].gpu, rank); !is_first) {
      return error(Code::kUnsupported, "ranks ", owner->second, " and ", rank, " share a GPU");
    }
    abilities.reduces_fp8 &= ranks[rank].capability_major >= 9;
  }
  return abilities;
}

Result<UniqueId> make_id(Service& service, const device::Context& context) {
  Result<Library> library = service.library();
  const device::CurrentContext current = context.enter();
  WEFT_TRY(current.status());
  UniqueId id;
  WEFT_TRY(library->check(library->get_unique_id(&id), "ncclGetUniqueId"));
  return id;
}

class Election {
 public:
  explicit Election(Link::Parts parts) : parts_(std::move(parts)) {}

  Result<SetUp> run() {
    const Status outcome = join();
    if (outcome.ok()) {
      return SetUp{std::make_shared<Link>(std::move(parts_))};
    }
    if (parts_.communicator != nullptr) {
      parts_.communicator->fail(outcome);
      parts_.communicator->retire();
    }
    WEFT_TRY(breakdown_);
    return SetUp{.obstacle = outcome};
  }

 private:
  template <class Calls>
  auto unlocked(Calls calls) {
    const LaneLock::Pause pause(parts_.team->resources().messenger.lane().lock());
    return calls();
  }

  // Gives each rank's value, or the first rank's veto.
  template <class T>
  Result<std::vector<T>> vote(Result<T> mine) {
    struct Ballot {
      T value{};
      Code code = Code::kOk;
      std::array<char, 400> cause{};
    };
    Ballot ballot{mine.ok() ? *mine : T(), mine.status().code()};
    mine.status().message().copy(ballot.cause.data(), ballot.cause.size() - 1);
    const Team& team = *parts_.team;
    Result<std::vector<Ballot>> ballots =
        setup_allgather(team.resources().messenger, team.channel(), kSetUpTag, ballot);
    breakdown_ = ballots.status();
    WEFT_TRY(breakdown_);
    std::vector<T> values;
    for (const Ballot& each : *ballots) {
      if (each.code != Code::kOk) {
        return error(each.code, "rank ", values.size(), ": ", each.cause.data());
      }
      values.push_back(each.value);
    }
    return values;
  }

  Status join() {
    Service& service = *parts_.service;
    const device::Context& context = *parts_.context;
    const Team& team = *parts_.team;
    Result<std::vector<Equipment>> equipment =
        vote(unlocked([&] { return find_equipment(service, context); }));
    WEFT_TRY(equipment.status());
    Result<Abilities> abilities = judge(*equipment);
    WEFT_TRY(abilities.status());
    parts_.abilities = *abilities;

    Result<std::vector<UniqueId>> ids =
        vote(unlocked([&] { return team.rank() == 0 ? make_id(service, context) : UniqueId(); }));
    WEFT_TRY(ids.status());
    const auto most_blocks = static_cast<int>(team.resources().settings.gpu_blocks);
    const Status started = unlocked([&] {
      return start({ids->front(), team.rank(), team.size(), most_blocks});
    });
    for (;;) {
      Result<std::vector<int>> readiness = vote(started.ok() ? own_readiness() : started);
      if (!readiness.ok() || std::ranges::count(*readiness, 0) == 0) {
        return readiness.status();
      }
      unlocked([] { std::this_thread::sleep_for(kVotePeriod); });
    }
  }

  Status start(const Communicator::Seat& seat) {
    Result<std::byte*> spare = parts_.service->spare_byte(*parts_.context);
    WEFT_TRY(spare.status());
    parts_.spare_byte = *spare;
    Result<std::shared_ptr<Communicator>> started =
        parts_.service->start(seat, parts_.team->group()->members(), *parts_.context);
    WEFT_TRY(started.status());
    parts_.communicator = *started;
    return {};
  }

  Result<int> own_readiness() const {
    WEFT_TRY(parts_.communicator->failure());
    return parts_.communicator->is_ready() ? 1 : 0;
  }

  Link::Parts parts_;
  Status breakdown_;  // of the messages between the ranks
};

}  // namespace

Result<SetUp> set_up(const std::shared_ptr<Service>& service, Team& team, const device::Context& context) {
  return Election({.service = service, .team = team.duplicate(), .context = &context}).run();
}

}  // namespace weft::coll::nccl
