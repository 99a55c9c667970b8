// How separately launched jobs, the clients, become one. Each client's first rank talks to the server:
//
//   client                                       server
//   kHello: byte order, versions, a nonce ---->
//                                         <----  kChallenge: the version, a nonce; or kRefusal
//   kProof                                ---->
//                                         <----  kAdmission: its time limit; or kRefusal
//   kEnrolment: its place, ranks, terms   ---->
//                                         <----  kWelcome, once all have enrolled
//   kValues, at each fence                ---->
//                                         <----  kValues: those of all clients
//   kDone, when it has finalized          ---->
//
// From kProof on, each frame but kRefusal ends in a signature of its direction, number, kind and body. The
// key for that is derived from the shared one and the two nonces. kFailure may take the place of any of the
// server's.

#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "host/join/key.h"
#include "host/settings/settings.h"
#include "host/sockets/framed_socket.h"

namespace weft::joining {

constexpr int kMostClients = 1024;
constexpr std::size_t kNonceBytes = 16;
// Of a frame, before and after the other end has proved that it holds the key.
constexpr std::size_t kMostStrangerBytes = 512;
constexpr std::size_t kMostBodyBytes = std::size_t{1} << 30;

enum class Kind : std::uint8_t {
  kHello,
  kChallenge,
  kRefusal,
  kProof,
  kAdmission,
  kEnrolment,
  kWelcome,
  kValues,
  kDone,
  kFailure,
};

std::string make_hello();
// The server's challenge to a hello, or why it refuses. Code::kInvalidArgument says that it is no hello at
// all.
Result<std::string> answer_hello(std::string_view hello);

// What the clients agree on. For each, the smallest that any of them asks for holds.
struct Terms {
  static Terms asked_by(const Settings& settings);
  void apply_to(Settings& settings) const;
  Terms agreed_with(const Terms& other) const;
  // Whether each lies within the limits of its setting.
  bool is_sound() const;
  std::string describe() const;

  std::array<std::int64_t, 5> values{};
};

struct Enrolment {
  std::string encode() const;
  static std::optional<Enrolment> decode(std::string_view body);

  int client = 0;
  Terms terms;
  std::vector<int> machines;  // by rank, as its launcher numbers them
};

struct Welcome {
  std::string encode() const;
  static std::optional<Welcome> decode(std::string_view body);

  std::uint64_t job = 0;
  Terms terms;
  std::vector<std::vector<int>> machines;  // by client
};

// What a rank has published. The body of kValues is any number of these.
struct Value {
  std::string encode() const;
  static std::optional<std::vector<Value>> decode_all(std::string_view body);

  int rank = 0;  // in the whole job
  std::string key;
  std::string value;
};

// One end's signatures on a connection.
class Seal {
 public:
  enum class End : std::uint8_t { kClient, kServer };

  Seal(const Key& key, std::string_view hello, std::string_view challenge, End end)
      : key_(key.derive(concat(hello, challenge))), end_(end) {}

  void send(FramedSocket& socket, Kind kind, std::string_view body = {});
  // The body without its signature, if that is the other end's and in its turn.
  std::optional<std::string> open(const SocketFrame& frame);

 private:
  Key key_;
  End end_;
  std::uint64_t sent_ = 0;
  std::uint64_t opened_ = 0;
};

}  // namespace weft::joining
