#include "host/stream/work.h"

namespace weft::stream {
namespace {

// The stream is blocked on the request, so an obstacle ends it as it would end a blocking call.
bool has_ended(Request& request) {
  if (Status obstacle = request.done() ? Status() : request.obstacle(); !obstacle.ok()) {
    request.abandon(std::move(obstacle));
  }
  return request.done();
}

struct Sending {
  std::string describe() const { return concat("send to rank ", message.rank, " with tag ", message.tag); }
  Status outcome() const { return request.status(); }

  Message message;
  SendRequest request;
};

struct Receiving {
  std::string describe() const {
    return concat("receive from ", message.rank == kAnySource ? "any rank" : concat("rank ", message.rank),
                  " with ", message.tag == kAnyTag ? "any tag" : concat("tag ", message.tag));
  }
  Status outcome() const {
    return message.must_fill && request.status().ok() ? request.check_filled() : request.status();
  }

  Message message;
  ReceiveRequest request;
};

class Exchange final : public Work {
 public:
  Exchange(Messenger& messenger, std::vector<Message> outgoing, std::vector<Message> incoming)
      : messenger_(messenger), sends_(outgoing.size()), receives_(incoming.size()) {
    for (std::size_t index = 0; index < outgoing.size(); ++index) {
      sends_[index].message = std::move(outgoing[index]);
    }
    for (std::size_t index = 0; index < incoming.size(); ++index) {
      receives_[index].message = std::move(incoming[index]);
    }
    for (const View* view : views()) {
      layouts_.push_back(retain_layout(*view));
    }
  }

  std::string describe() const override {
    constexpr std::size_t kMostListed = 4;
    std::string text;
    std::size_t count = 0;
    for_each_part(*this, [&](const auto& part) {
      text += ++count > kMostListed ? "" : concat(count == 1 ? "" : " and ", part.describe());
    });
    return count > kMostListed ? concat(text, " and ", count - kMostListed, " more") : text;
  }

  std::vector<View*> views() override {
    std::vector<View*> views;
    for_each_part(*this, [&](auto& part) { views.push_back(&part.message.view); });
    return views;
  }

  const View* source() const override { return sends_.empty() ? nullptr : &sends_.front().message.view; }

  void start() override {
    for (auto& [message, request] : receives_) {
      messenger_.receive(message.channel, message.rank, message.tag, message.view, request);
    }
    for (auto& [message, request] : sends_) {
      messenger_.send(message.channel, message.rank, message.tag, message.view, request);
    }
  }

  std::optional<Status> poll() override {
    bool all_have_ended = true;
    for_each_part(*this, [&](auto& part) { all_have_ended &= has_ended(part.request); });
    if (!all_have_ended) {
      return std::nullopt;
    }
    Status first;
    for_each_part(*this, [&](const auto& part) {
      if (const Status outcome = part.outcome(); first.ok() && !outcome.ok()) {
        first = outcome.within(part.describe());
      }
    });
    return first;
  }

  void cancel() override {
    for (Sending& send : sends_) {
      messenger_.cancel(send.request);
    }
    for (Receiving& receive : receives_) {
      if (!receive.request.done()) {
        Messenger::cancel(receive.request);
      }
    }
  }

 private:
  template <class Self, class Visit>
  static void for_each_part(Self& self, Visit visit) {
    for (auto& send : self.sends_) {
      visit(send);
    }
    for (auto& receive : self.receives_) {
      visit(receive);
    }
  }

  Messenger& messenger_;
  std::vector<Sending> sends_;
  std::vector<Receiving> receives_;
  std::vector<LayoutPtr> layouts_;
};

std::vector<Message> listed(std::optional<Message> message) {
  return message ? std::vector{std::move(*message)} : std::vector<Message>();
}

}  // namespace

std::unique_ptr<Work> make_exchange(Messenger& messenger, std::vector<Message> outgoing,
                                    std::vector<Message> incoming) {
  return std::make_unique<Exchange>(messenger, std::move(outgoing), std::move(incoming));
}

std::unique_ptr<Work> make_exchange(Messenger& messenger, std::optional<Message> outgoing,
                                    std::optional<Message> incoming) {
  return make_exchange(messenger, listed(std::move(outgoing)), listed(std::move(incoming)));
}

}  // namespace weft::stream
