// What sentinels say to each other. Every connection starts with the caller's kHello, which a sentinel that
// it is not meant for answers by closing.
//
//   a lifeline   kHello --> kWelcome; then kNotice, kInquiry and kReport either way; at last kBye
//   a call       kHello, and one request --> kReply
//
// A lifeline that ends without kBye means that the other process has died, or that its node is silent.

#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "host/peers/peer.h"
#include "host/sockets/address.h"

namespace weft::watch {

constexpr std::size_t kMostBodyBytes = 64 << 10;
constexpr std::size_t kMostHelloBytes = 64;
// Of a notice's or a report's text, and of the names in a call.
constexpr std::size_t kMostTextBytes = 1024;
// Of the sentinels' local sockets.
constexpr std::string_view kSocketPrefix = "weft-watch-";

enum class Kind : std::uint8_t {
  kHello,
  kWelcome,
  kBye,
  kNotice,
  kInquiry,
  kReport,
  kReply,
  // The requests. Each is a Request.
  kExamine,
  kKnock,
  kPublish,
  kWithdraw,
  kFind,
};

using Secret = std::array<std::uint64_t, 2>;

// Whoever knows it may talk to the sentinel.
struct Address {
  // Printable, with no spaces, and at most 128 bytes.
  std::string text() const;
  static std::optional<Address> parse(std::string_view text);
  std::string socket_name() const;

  std::uint64_t locale = 0;  // as in its card
  std::uint64_t token = 0;   // names its local socket
  Secret secret{};
  SocketAddress network;  // it has no port unless the sentinel listens there
};

// Whom a sentinel watches for.
struct Identity {
  ProcessId process{};
  NodeKey node{};
};

struct Hello {
  std::string encode() const;
  // Nothing for another wire version, too.
  static std::optional<Hello> decode(std::string_view body);

  Secret secret{};                 // of the callee; its own user needs none on its local socket
  std::optional<Identity> caller;  // of a lifeline
};

// News that every sentinel passes on, once, along all its lifelines.
struct Notice {
  enum class Kind : std::uint8_t {
    kDied,         // the subject is a ProcessId
    kSilent,       // a NodeKey
    kAborted,      // a launch, whose launcher has been asked to end it
    kRevoked,      // a team's key
    kLeaving,      // a JobId: all its ranks have begun to finalize
    kUnreachable,  // a ProcessId to which no lifeline could be made; it is not passed on
  };

  std::string encode() const;
  static std::optional<Notice> decode(std::string_view body);

  Kind kind = Kind::kDied;
  std::uint64_t subject = 0;
  ProcessId origin{};
  std::int32_t exit_code = 0;
  std::string text;
};

// Asks all ranks of a job for their reports. Each goes back the way that the inquiry came.
struct Inquiry {
  std::uint64_t number = 0;
  ProcessId asker{};
  std::uint64_t is_overdue = 0;  // the asker has met its time limit, and will end the job
};

// What one rank is doing.
struct Report {
  enum class State : std::uint8_t { kWaiting, kRunning, kOutside };
  static constexpr std::size_t kMostAwaited = 64;

  std::string encode() const;
  static std::optional<Report> decode(std::string_view body);

  std::uint64_t inquiry = 0;
  int rank = 0;
  State state = State::kOutside;
  std::int32_t pid = 0;
  std::string host;
  // These three are of a wait.
  std::chrono::milliseconds duration{0};
  std::string what;
  std::vector<int> awaited;
};

struct Request {
  std::string encode() const;
  static std::optional<Request> decode(std::string_view body);

  std::string name;           // of a port or a service
  std::string value;          // the knocker's card, or the service's port
  std::uint32_t seconds = 0;  // for which a knock stands
};

std::string encode_reply(const Status& failure);
std::string encode_reply(std::string_view value);
Result<std::string> decode_reply(std::string_view body);

}  // namespace weft::watch
