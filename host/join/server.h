#pragma once

#include <functional>
#include <list>

#include "host/join/wire.h"

namespace weft::joining {

// The server's end of wire.h, for one job.
class Server {
 public:
  struct Options {
    int client_count = 1;
    std::chrono::seconds time_limit{0};  // for all clients to come, and again for each later step
    std::function<void(const std::string& line)> log;
  };

  Server(Descriptor listener, Key key, Options options)
      : listener_(std::move(listener)),
        key_(std::move(key)),
        options_(std::move(options)),
        seats_(static_cast<std::size_t>(options_.client_count)) {}

  // Returns when all clients have ended, or when they cannot be joined.
  Status run();

 private:
  struct Caller {
    FramedSocket socket;
    std::optional<Seal> seal;
    bool is_admitted = false;
    std::optional<int> client;
    bool is_dismissed = false;
  };

  struct Seat {
    Caller* caller = nullptr;  // null before it has enrolled, and after it has gone
    std::optional<Enrolment> enrolment;
    std::optional<std::string> values;
    bool has_ended = false;
  };

  void admit();
  void serve(Caller& caller);
  void on_hello(Caller& caller, const SocketFrame& frame);
  void on_frame(Caller& caller, const SocketFrame& frame);
  void on_signed_frame(Caller& caller, Kind kind, std::string body);
  void refuse(Caller& caller, std::string_view cause) const;
  void enrol(Caller& caller, std::optional<Enrolment> enrolment);
  void welcome_if_all_have_come();
  void relay_if_all_have_sent();
  void see_off(Caller& caller, bool has_finalized);
  Status name_the_missing() const;
  void send_to_all(Kind kind, std::string_view body);

  Descriptor listener_;
  Key key_;
  Options options_;
  std::list<Caller> callers_;
  std::vector<Seat> seats_;  // by client
  Time deadline_ = kNever;
  Time next_admission_;
  bool has_welcomed_ = false;
  bool is_running_ = false;  // the clients have each other's addresses, and need the server no more
  Status failure_;
};

}  // namespace weft::joining
