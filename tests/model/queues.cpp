#include "tests/model/queues.h"

#include <algorithm>
#include <array>

#include "host/shm/mailbox.h"
#include "host/shm/ring_reader.h"
#include "host/shm/ring_writer.h"

namespace weft::model {
namespace {

// It gives two cells. Payloads go beyond such a ring's limit, so that its data area can be what is full, as
// in a large ring; the block has room for their overhang.
constexpr std::size_t kDataBytes = 2 * kKiB;
constexpr std::size_t kMostPayloadBytes = 1100;
constexpr int kMostWriters = 3;
constexpr int kIdsOfAWriter = 16;

struct Shape {
  std::size_t header_bytes = 0;
  std::size_t payload_bytes = 0;
  std::size_t reserved_bytes = 0;  // 0 for a plain write
};

constexpr std::array kRingShapes = std::to_array<Shape>({
    {8, 8},                  // in the cell
    {8, kMostPayloadBytes},  // in the data area
    {100, 900},              // with its header; it does not fit beside the last, and runs into the overhang
    {8, 16, 700},            // moved to the cell at the commit
    {8, 900, 1000},          // written in place
    {0, 0},
    {8, 1000},
});
constexpr std::array kInboxShapes = std::to_array<Shape>({{8, kMostPayloadBytes}, {8, 8}, {100, 500}});

// Makes the writers' messages, and checks what the reader gets. All bytes of a message are its id, so that
// they differ from what they replace and the checker sees them written.
class Traffic {
 public:
  Traffic(const shm::Ring& ring, std::span<const Shape> shapes, std::size_t prefix_bytes)
      : reader_(ring), shapes_(shapes), prefix_bytes_(prefix_bytes) {}

  // The writer's next message is in doubt until `write` returns.
  template <class Write>
  bool send(int writer, Write write) {
    Tally& tally = tallies_[writer];
    const Shape& shape = shape_of(tally.sent);
    const auto id = static_cast<HandlerId>(1 + writer * kIdsOfAWriter + tally.sent);
    std::array<std::byte, kMostPayloadBytes> bytes{};
    bytes.fill(std::byte{id});
    tally.in_doubt = true;
    const bool written =
        write(Message{id, {bytes.data(), shape.header_bytes}, {bytes.data(), shape.payload_bytes}}, shape);
    tally.in_doubt = false;
    tally.sent += written ? 1 : 0;
    return written;
  }

  int sent(int writer) const { return tallies_[writer].sent; }
  shm::RingReader& reader() { return reader_; }

  // A poll that fails changes nothing, so to give up at the first one misses no behaviour.
  int drain() {
    int count = 0;
    for (; reader_.has_message(); ++count) {
      reader_.read([&](const Message& message) { check(message); });
    }
    return count;
  }

  void expect_all_received() const {
    for (const Tally& tally : tallies_) {
      expect(tally.received == tally.sent || (tally.in_doubt && tally.received == tally.sent + 1),
             "a message is lost, or came though it was refused");
      if (tally.in_doubt) {
        reach(tally.received > tally.sent ? "a writer dies after its stamp"
                                          : "a writer dies before its stamp");
      }
    }
  }

 private:
  struct Tally {
    int sent = 0;
    int received = 0;
    bool in_doubt = false;
  };

  const Shape& shape_of(int index) const { return shapes_[index % shapes_.size()]; }

  void check(const Message& message) {
    note_read(message.header);
    note_read(message.payload);
    const int index = (message.handler - 1) % kIdsOfAWriter;
    expect(index == tallies_.at(message.handler / kIdsOfAWriter).received++, "a message is out of order");
    const auto is_whole = [&](Bytes bytes, std::size_t size) {
      return bytes.size() == size &&
             std::count(bytes.begin(), bytes.end(), std::byte{message.handler}) == std::ssize(bytes);
    };
    expect(is_whole(message.header, prefix_bytes_ + shape_of(index).header_bytes) &&
               is_whole(message.payload, shape_of(index).payload_bytes),
           "a message is damaged");
  }

  shm::RingReader reader_;
  std::span<const Shape> shapes_;
  std::size_t prefix_bytes_;
  std::array<Tally, kMostWriters> tallies_;
};

class RingProgram final : public Program {
 public:
  explicit RingProgram(std::byte* memory)
      : writer_({memory, kDataBytes}), traffic_({memory, kDataBytes}, kRingShapes, 0) {}

  void run_thread(int thread) override {
    if (thread == 0) {
      write_all();
      return;
    }
    if (traffic_.drain() == std::ssize(kRingShapes)) {
      reach("all messages pass while both run");
    }
    if (traffic_.reader().take_blocked_writer()) {
      reach("the reader learns of a blocked writer");
    }
  }

  void conclude() override {
    traffic_.drain();
    traffic_.expect_all_received();
    expect(write_next(), "an empty ring has no room");
  }

 private:
  void write_all() {
    for (int refusals = 0; refusals < 2 && traffic_.sent(0) < std::ssize(kRingShapes);) {
      refusals += write_next() ? 0 : 1;
    }
    if (std::byte* abandoned = writer_.try_reserve(8, 300)) {
      std::fill_n(abandoned, 300, std::byte{0xff});
    }
  }

  bool write_next() {
    return traffic_.send(0, [&](const Message& message, const Shape& shape) {
      if (shape.reserved_bytes == 0) {
        return writer_.try_write_short(message) || writer_.try_write(message);
      }
      std::byte* place = writer_.try_reserve(shape.header_bytes, shape.reserved_bytes);
      if (place != nullptr) {
        std::fill_n(place, shape.reserved_bytes, std::byte{message.handler});
        writer_.commit({message.handler, message.header, {place, shape.payload_bytes}});
      }
      return place != nullptr;
    });
  }

  shm::RingWriter writer_;
  Traffic traffic_;
};

// Messages of one handler, which are sequels where they fit. The end of a header is the message's id, and so
// is each byte of its payload.
class SeriesProgram final : public Program {
 public:
  explicit SeriesProgram(std::byte* memory) : writer_({memory, kDataBytes}), reader_({memory, kDataBytes}) {}

  void run_thread(int thread) override {
    if (thread == 0) {
      for (int refusals = 0; refusals < 2 && sent_ < kPayloadBytes.size();) {
        refusals += write_next() ? 0 : 1;
      }
      return;
    }
    drain();
    if (received_ == kPayloadBytes.size()) {
      reach("all messages pass while both run");
    }
  }

  void conclude() override {
    drain();
    expect(received_ == sent_, "a message is lost, or came though it was refused");
    expect(write_next(), "an empty ring has no room");
  }

 private:
  using Header = std::array<std::uint32_t, 4>;
  static constexpr HandlerId kHandler = 1;
  // Two in a cell that stays open, one that fills the next, and three in the first cell's second lap.
  static constexpr std::array<std::size_t, 6> kPayloadBytes = {8, 100, 40, 8, 0, 8};

  static std::size_t payload_bytes_of(std::size_t index) {
    return kPayloadBytes[index % kPayloadBytes.size()];
  }

  bool write_next() {
    const auto id = static_cast<std::uint32_t>(sent_ + 1);
    const Header header{7, 7, 7, id};
    std::array<std::byte, 100> payload{};
    payload.fill(static_cast<std::byte>(id));
    const Message message{kHandler, bytes_of(header), {payload.data(), payload_bytes_of(sent_)}};
    const bool written = writer_.try_write_short(message) || writer_.try_write(message);
    sent_ += written ? 1 : 0;
    return written;
  }

  // One alone, and then a run, as the transport does.
  void drain() {
    if (reader_.has_message()) {
      reader_.read([&](const Message& message) { check(message.header, message.payload); });
    }
    for (int run = 0; run < 2; ++run) {
      reader_.read_run(kHandler, kPayloadBytes.size(), [&](Bytes header, Bytes payload) {
        check(header, payload);
        return true;
      });
    }
  }

  void check(Bytes header, Bytes payload) {
    note_read(payload);
    const auto id = static_cast<std::uint32_t>(received_ + 1);
    expect(read_as<Header>(header) == Header{7, 7, 7, id}, "a message is out of order");
    expect(payload.size() == payload_bytes_of(received_++) &&
               std::ranges::count(payload, static_cast<std::byte>(id)) == std::ssize(payload),
           "a message is damaged");
  }

  shm::RingWriter writer_;
  shm::RingReader reader_;
  std::size_t sent_ = 0;
  std::size_t received_ = 0;
};

Settings inbox_settings() {
  return {.shm_rings = 0, .shm_ring_bytes = kDataBytes};
}

class InboxProgram final : public Program {
 public:
  InboxProgram(std::byte* memory, int messages_of_each)
      : mailbox_(memory, inbox_settings()),
        traffic_(mailbox_.inbox(), kInboxShapes, sizeof(ProcessId)),
        messages_of_each_(messages_of_each) {}

  void run_thread(int thread) override {
    if (thread < kLatecomer) {
      while (traffic_.sent(thread) < messages_of_each_ && write_next(thread)) {
      }
    } else if (traffic_.drain() == 2 * messages_of_each_) {
      reach("all messages pass while all run");
    }
  }

  void conclude() override {
    traffic_.drain();
    for (std::size_t index = 0; index < kInboxShapes.size(); ++index) {
      expect(write_next(kLatecomer), "an empty inbox has no room");
      traffic_.drain();
    }
    traffic_.expect_all_received();
  }

 private:
  static constexpr int kLatecomer = 2;

  bool write_next(int writer) {
    return traffic_.send(writer, [&](const Message& message, const Shape& /*shape*/) {
      // The sender's id goes before the header, and is made of the same bytes.
      return mailbox_.try_write_to_inbox(read_as<ProcessId>(message.header), message);
    });
  }

  shm::Mailbox mailbox_;
  Traffic traffic_;
  int messages_of_each_;
};

}  // namespace

Scenario ring_scenario() {
  return {.thread_count = 2,
          .memory_bytes = shm::Ring::footprint(kDataBytes) + kMostPayloadBytes,
          .make = [](std::byte* memory) { return std::make_unique<RingProgram>(memory); }};
}

Scenario series_scenario() {
  return {.thread_count = 2, .memory_bytes = shm::Ring::footprint(kDataBytes), .make = [](std::byte* memory) {
            return std::make_unique<SeriesProgram>(memory);
          }};
}

Scenario inbox_scenario(int messages_of_each, bool writers_die) {
  return {
      .thread_count = 3,
      .memory_bytes = shm::Mailbox::footprint(inbox_settings()) + kMostPayloadBytes,
      .lock_holders_die = writers_die,
      .make = [=](std::byte* memory) { return std::make_unique<InboxProgram>(memory, messages_of_each); }};
}

}  // namespace weft::model
