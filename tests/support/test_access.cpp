#include "tests/support/test_access.h"

#include <algorithm>

#include "tests/support/contract.h"

namespace weft::test {
namespace {

constexpr std::size_t kMaxSteps = 16;
constexpr std::size_t kMaxHeldPuts = 64;

struct Key {
  std::uint64_t exposure = 0;
  std::uint64_t address = 0;
  std::uint64_t size_bytes = 0;
};

struct Put {
  std::uint64_t address = 0;
  Buffer source;
  std::optional<std::string> copy;  // once the source has been read

  const std::string& read() { return copy ? *copy : copy.emplace(text_of(source.bytes())); }
};

}  // namespace

class TestAccess::Region final : public Exposure {
 public:
  Region(TestNetwork& network, const Buffer& memory)
      : network_(network),
        key_{network.expose(), reinterpret_cast<std::uintptr_t>(memory.data), memory.size} {}
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() override { network_.withdraw(key_.exposure); }

  std::string key() const override {
    return std::string(key_.size_bytes == 0 ? "" : text_of(bytes_of(key_)));
  }

 private:
  TestNetwork& network_;
  Key key_;
};

// What a Memory shares with its steps, which may outlive it.
struct TestAccess::Target {
  TestAccess& access;
  Peer owner;
  Key key;
  std::vector<std::shared_ptr<Put>> held;  // not landed, in no order

  Status touch(FunctionRef<void()> action) const {
    if (!access.network_.touch(access.self_, access.processes_.at(owner), key.exposure, action)) {
      return error(Code::kPeerDied, "the peer was dropped, or its memory is no longer exposed");
    }
    return {};
  }

  Status check() const {
    return touch([] {});
  }

  // Does nothing for a put that has landed.
  void land(const std::shared_ptr<Put>& put) {
    if (std::erase(held, put) != 0) {
      const std::string& bytes = put->read();
      // A failure lasts, so the next flush reports it.
      static_cast<void>(
          touch([&] { std::memcpy(reinterpret_cast<void*>(put->address), bytes.data(), bytes.size()); }));
    }
  }
};

class TestAccess::Memory final : public RemoteMemory {
 public:
  Memory(TestAccess& access, Peer owner, const Key& key)
      : access_(access), target_(std::make_shared<Target>(Target{access, owner, key})) {}

  bool try_put(std::uint64_t address, const Buffer& source, Completion& sent) override {
    if (!admits(address, source)) {
      return false;
    }
    const auto put = std::make_shared<Put>(Put{address, source});
    if (source.size != 0) {
      target_->held.push_back(put);
    }
    const bool lands_early = access_.one_in(4) || target_->held.size() > kMaxHeldPuts;
    access_.schedule(target_->owner, sent, [target = target_, put, lands_early] {
      put->read();
      if (lands_early) {
        target->land(put);
      }
      return target->check();
    });
    return true;
  }

  bool try_get(const Buffer& destination, std::uint64_t address, Completion& received) override {
    if (!admits(address, destination)) {
      return false;
    }
    access_.schedule(target_->owner, received, [target = target_, destination, address] {
      return target->touch([&] {
        copy_bytes(destination.data, reinterpret_cast<const std::byte*>(address), destination.size);
      });
    });
    return true;
  }

  void flush(Completion& flushed) override {
    std::vector<std::shared_ptr<Put>> earlier = target_->held;
    std::shuffle(earlier.begin(), earlier.end(), access_.random_);
    access_.schedule(target_->owner, flushed, [target = target_, earlier] {
      for (const std::shared_ptr<Put>& put : earlier) {
        target->land(put);
      }
      return target->check();
    });
  }

 private:
  bool admits(std::uint64_t address, const Buffer& local) {
    const Key& key = target_->key;
    require(local.on_host(), "every buffer is on the host");
    require(address >= key.address && local.size <= key.size_bytes &&
                address - key.address <= key.size_bytes - local.size,
            "an access lies within the exposed memory");
    return access_.has_room();
  }

  TestAccess& access_;
  std::shared_ptr<Target> target_;
};

Result<std::unique_ptr<Exposure>> TestAccess::expose(const Buffer& memory) {
  require(memory.on_host(), "every buffer is on the host");
  return std::unique_ptr<Exposure>(std::make_unique<Region>(network_, memory));
}

Result<std::unique_ptr<RemoteMemory>> TestAccess::reach(Peer owner, std::string_view key) {
  require(processes_.contains(owner), "only a peer that was connected is reached");
  if (key.empty()) {
    return error(Code::kUnsupported, "the peer has exposed no memory");
  }
  require(key.size() == sizeof(Key), "a key is passed on whole");
  return std::unique_ptr<RemoteMemory>(
      std::make_unique<Memory>(*this, owner, read_as<Key>(bytes_of_text(key))));
}

bool TestAccess::poll() {
  // A completion may schedule more.
  std::list<Step> due;
  for (auto next = steps_.begin(); next != steps_.end();) {
    const auto step = next++;
    if (step->delay_polls-- == 0) {
      due.splice(due.end(), steps_, step);
    }
  }
  for (const Step& step : due) {
    step.completion->complete(step.carry_out());
  }
  return !due.empty();
}

bool TestAccess::is_busy_with(Peer peer) const {
  return std::any_of(steps_.begin(), steps_.end(), [&](const Step& step) { return step.owner == peer; });
}

bool TestAccess::has_room() {
  return steps_.size() < kMaxSteps && !one_in(5);
}

void TestAccess::schedule(Peer owner, Completion& completion, std::function<Status()> carry_out) {
  if (one_in(4)) {
    completion.complete(carry_out());
  } else {
    steps_.push_back({owner, pick_delay(random_), std::move(carry_out), &completion});
  }
}

}  // namespace weft::test
