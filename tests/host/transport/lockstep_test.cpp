// Random sends, receives, probes, matched probes and cancels, held to two plain lists. All ranks follow one
// seeded script, and a sender acts only in its turn, so the order of arrival is known and one result is
// right.

#include <algorithm>
#include <random>

#include "tests/host/transport/suite.h"

namespace weft::test {
namespace {

constexpr int kReceiver = 0;
constexpr int kRanks = 3;

struct Letter {
  Envelope envelope;
  std::string text;
  bool is_synchronous = false;
  SendRequest request;  // at its sender
  KeptMessage* claimed = nullptr;
};

struct Receive {
  Envelope wanted;
  const Letter* letter = nullptr;  // what the lists gave it
  bool is_cancelled = false;
  std::string buffer = std::string(64, '?');
  ReceiveRequest request;
};

// Takes the oldest item that fits out of the list. Null if there is none.
template <class Item, class Fits>
Item* take_first(std::vector<Item*>& list, Fits fits) {
  const auto found = std::find_if(list.begin(), list.end(), [&](const Item* item) { return fits(*item); });
  Item* item = found == list.end() ? nullptr : *found;
  std::erase(list, item);
  return item;
}

class Script {
 public:
  explicit Script(Member& member) : member_(member), random_(member.seed()) {
    turns_.context = derive(turns_.context, 1);
  }

  void play() {
    for (int step = 0; step < 600; ++step) {
      const bool sends_lead = step / 100 % 2 == 0;  // so that each list grows long in its turn
      const int choice = pick(12);
      if (choice < 7) {
        (choice < (sends_lead ? 6 : 1)) ? send() : post(pick_envelope());
      } else if (choice < 9) {
        probe(choice == 8);
      } else if (choice == 9) {
        receive_claimed();
      } else {
        choice == 10 ? cancel_receive() : cancel_send();
      }
    }
    while (!claimed_.empty()) {
      receive_claimed();
    }
    while (!unexpected_.empty()) {
      post({{}, kAnySource, kAnyTag});
    }
    while (!posted_.empty()) {
      cancel(*posted_.back());
    }
  }

  void check() {
    for (Letter& letter : letters_) {
      EXPECT_TRUE(member_.rank() != letter.envelope.source || succeeds(member_.lane().wait(letter.request)));
    }
    for (Receive& receive : receives_) {
      if (is_receiver()) {
        EXPECT_TRUE(succeeds(member_.lane().wait(receive.request)));
        ASSERT_EQ(receive.request.cancelled(), receive.is_cancelled);
        if (!receive.is_cancelled) {
          expect_describes(receive.request.arrival(), receive.letter);
          EXPECT_TRUE(receive.buffer.starts_with(receive.letter->text));
        }
      }
    }
  }

 private:
  bool is_receiver() const { return member_.rank() == kReceiver; }
  Messenger& messenger() { return member_.messenger(); }
  int pick(std::size_t count) { return static_cast<int>(random_() % count); }
  Envelope pick_envelope() { return {{}, pick(kRanks + 1) - 1, pick(7) - 1}; }

  static void expect_describes(const std::optional<Arrival>& arrival, const Letter* letter) {
    ASSERT_EQ(arrival.has_value(), letter != nullptr);
    if (arrival && letter != nullptr) {
      EXPECT_EQ(std::tie(arrival->source, arrival->tag),
                std::tie(letter->envelope.source, letter->envelope.tag));
      EXPECT_EQ(arrival->size_bytes, letter->text.size());
    }
  }

  // A word between two ranks. What the first sent before it has arrived once it has.
  void signal(int from, int to) {
    SendRequest sent;
    ReceiveRequest received;
    if (member_.rank() == from) {
      messenger().send(turns_, to, 0, {}, sent);
    }
    if (member_.rank() == to) {
      messenger().receive(turns_, from, 0, {}, received);
      EXPECT_TRUE(succeeds(member_.lane().wait(received)));
    }
    EXPECT_TRUE(member_.rank() != from || succeeds(member_.lane().wait(sent)));
  }

  void in_turn_of(int sender, FunctionRef<void()> act) {
    signal(kReceiver, sender);
    if (member_.rank() == sender) {
      act();
    }
    signal(sender, kReceiver);
  }

  void send() {
    Letter& letter = letters_.emplace_back();
    letter.envelope = {{}, pick(kRanks), pick(6)};
    letter.text = concat("letter ", letters_.size(), std::string(pick(40), '.'));
    letter.is_synchronous = pick(2) == 0;
    if (Receive* receive =
            take_first(posted_, [&](const Receive& one) { return one.wanted.accepts(letter.envelope); })) {
      receive->letter = &letter;
    } else {
      unexpected_.push_back(&letter);
    }
    in_turn_of(letter.envelope.source, [&] {
      messenger().send(member_.world(), kReceiver, letter.envelope.tag, buffer_of(letter.text),
                       letter.request, letter.is_synchronous ? SendMode::kSynchronous : SendMode::kStandard);
    });
  }

  void post(const Envelope& wanted) {
    Receive& receive = receives_.emplace_back();
    receive.wanted = wanted;
    receive.letter = take_first(unexpected_, [&](const Letter& one) { return wanted.accepts(one.envelope); });
    if (receive.letter == nullptr) {
      posted_.push_back(&receive);
    }
    if (is_receiver()) {
      messenger().receive(member_.world(), wanted.source, wanted.tag, buffer_of(receive.buffer),
                          receive.request);
    }
  }

  void probe(bool claims) {
    const Envelope wanted = pick_envelope();
    std::vector<Letter*> copy = unexpected_;
    Letter* letter = take_first(claims ? unexpected_ : copy,
                                [&](const Letter& one) { return wanted.accepts(one.envelope); });
    if (is_receiver()) {
      expect_describes(messenger().probe(member_.world(), wanted.source, wanted.tag), letter);
    }
    if (claims && letter != nullptr) {
      claimed_.push_back(letter);
      letter->claimed =
          is_receiver() ? messenger().claim(member_.world(), wanted.source, wanted.tag) : nullptr;
    }
  }

  void receive_claimed() {
    if (claimed_.empty()) {
      return;
    }
    Letter* letter = claimed_[pick(claimed_.size())];
    std::erase(claimed_, letter);
    Receive& receive = receives_.emplace_back();
    receive.letter = letter;
    if (is_receiver()) {
      ASSERT_NE(letter->claimed, nullptr);
      messenger().receive(member_.world(), *letter->claimed, buffer_of(receive.buffer), receive.request);
    }
  }

  // One of the latest, which may have matched or not.
  template <class Item>
  Item& pick_recent(std::deque<Item>& items) {
    return items.rbegin()[pick(std::min<std::size_t>(items.size(), 8))];
  }

  void cancel_receive() {
    if (!receives_.empty()) {
      cancel(pick_recent(receives_));
    }
  }

  void cancel(Receive& receive) {
    receive.is_cancelled |= std::erase(posted_, &receive) != 0;
    if (is_receiver()) {
      Messenger::cancel(receive.request);
    }
  }

  // Only a send that waits for its receive can be taken back.
  void cancel_send() {
    if (letters_.empty()) {
      return;
    }
    Letter& letter = pick_recent(letters_);
    const bool is_withdrawn = letter.is_synchronous && std::erase(unexpected_, &letter) != 0;
    in_turn_of(letter.envelope.source, [&] {
      messenger().cancel(letter.request);
      if (is_withdrawn) {
        EXPECT_TRUE(succeeds(member_.lane().wait(letter.request)));
        EXPECT_TRUE(letter.request.cancelled());
      }
    });
  }

  Member& member_;
  Channel turns_ = member_.world();
  std::mt19937_64 random_;
  std::deque<Letter> letters_;
  std::deque<Receive> receives_;
  // The reference, each oldest first.
  std::vector<Receive*> posted_;
  std::vector<Letter*> unexpected_;
  std::vector<Letter*> claimed_;
};

TEST_P(EveryTransport, ProbesClaimsAndCancelsMatchAsTwoPlainListsSay) {
  run(kRanks, [](Member& member) {
    Script script(member);
    script.play();
    script.check();
    member.meet();
  });
}

}  // namespace
}  // namespace weft::test
