#include "host/watch/sentinel.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <system_error>

#include "host/base/system.h"
#include "host/base/thread.h"
#include "host/sockets/socket.h"

namespace weft::watch {
namespace {

using namespace std::chrono_literals;

// Connections that have not shown the secret. The oldest makes way for a new one.
constexpr std::ptrdiff_t kMostStrangers = 64;
constexpr auto kTimeForHello = 30s;
// A listener stays readable while there is no descriptor to accept with.
constexpr auto kPauseWithoutDescriptors = 200ms;

struct Sentinels {
  std::mutex mutex;
  std::set<Sentinel*> all;
};

// It is never destroyed, so that exit handlers may fork.
Sentinels& the_sentinels() {
  static auto* const sentinels = new Sentinels;
  return *sentinels;
}

// It takes the same time wherever they differ.
bool are_equal(const Secret& one, const Secret& other) {
  return ((one[0] ^ other[0]) | (one[1] ^ other[1])) == 0;
}

// Root counts as any user.
bool is_of_our_user(const Descriptor& socket) {
  const std::optional<Credentials> caller = credentials_of(socket);
  return caller && (caller->user == geteuid() || caller->user == 0);
}

}  // namespace

// ---- Starting and stopping

Result<std::unique_ptr<Sentinel>> Sentinel::start(Options options) {
  std::unique_ptr<Sentinel> sentinel(new Sentinel(std::move(options)));
  sentinel->owner_ = getpid();
  sentinel->address_ = {sentinel->options_.locale, random_bits(), {random_bits(), random_bits()}};
  sentinel->bell_.reset(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  sentinel->pokes_.reset(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!sentinel->bell_ || !sentinel->pokes_) {
    return errno_error("cannot make an event descriptor");
  }
  Result<Descriptor> listener = listen_locally(sentinel->address_.socket_name());
  WEFT_TRY(listener.status());
  sentinel->local_listener_ = std::move(*listener);
  Result<std::thread> thread = start_thread("weft sentinel", [self = sentinel.get()] { self->run(); });
  WEFT_TRY(thread.status());
  sentinel->thread_ = std::move(*thread);
  prepare_for_forks(*sentinel);
  return sentinel;
}

// A child that held the lifelines would hide its parent's death.
void Sentinel::prepare_for_forks(Sentinel& sentinel) {
  static constexpr auto kBefore = [] {
    the_sentinels().mutex.lock();
    for (const Sentinel* each : the_sentinels().all) {
      each->mutex_.lock();
    }
  };
  static constexpr auto kInParent = [] {
    for (const Sentinel* each : the_sentinels().all) {
      each->mutex_.unlock();
    }
    the_sentinels().mutex.unlock();
  };
  static constexpr auto kInChild = [] {
    for (Sentinel* each : the_sentinels().all) {
      each->close_sockets();
    }
    kInParent();
  };
  static std::once_flag registered;
  std::call_once(registered, [] { pthread_atfork(kBefore, kInParent, kInChild); });
  const std::lock_guard held(the_sentinels().mutex);
  the_sentinels().all.insert(&sentinel);
}

void Sentinel::close_sockets() {
  local_listener_.reset();
  network_listener_.reset();
  for (Line& line : lines_) {
    line.socket.close();
  }
}

Sentinel::~Sentinel() {
  stop();
  const std::lock_guard held(the_sentinels().mutex);
  the_sentinels().all.erase(this);
}

void Sentinel::stop() {
  if (!thread_.joinable()) {
    return;
  }
  if (getpid() != owner_) {
    new (&thread_) std::thread;  // a forked child has no such thread to join or to detach
    return;
  }
  {
    const std::lock_guard held(mutex_);
    is_stopping_ = true;
    poke();
  }
  thread_.join();
}

void Sentinel::say_bye() {
  stop();
  const std::lock_guard held(mutex_);
  for (Line& line : lines_) {
    line.socket.send(Kind::kBye);
  }
  close_sockets();
  lines_.clear();
}

Status Sentinel::listen_on_network(SocketAddress where) {
  const std::lock_guard held(mutex_);
  Result<Descriptor> listener = listen_at(where);
  WEFT_TRY(listener.status());
  network_listener_ = std::move(*listener);
  address_.network = where;
  poke();
  return {};
}

Address Sentinel::address() const {
  const std::lock_guard held(mutex_);
  return address_;
}

void Sentinel::ring() {
  if (!has_rung_.exchange(true, std::memory_order_relaxed)) {
    eventfd_write(bell_.get(), 1);
  }
}

bool Sentinel::answer_bell() {
  if (!has_rung_.load(std::memory_order_relaxed)) {
    return false;
  }
  const std::lock_guard held(mutex_);
  eventfd_t rings = 0;
  eventfd_read(bell_.get(), &rings);
  has_rung_.store(false, std::memory_order_relaxed);
  return true;
}

void Sentinel::poke() const {
  eventfd_write(pokes_.get(), 1);
}

void Sentinel::end_job_by(Ending ending) {
  if (!ending_ || ending.due < ending_->due) {
    ending_ = std::move(ending);
  }
}

// ---- The loop

void Sentinel::run() {
  std::unique_lock held(mutex_);
  std::vector<pollfd> events;
  while (!is_stopping_) {
    const bool admits = time_now() >= next_admission_;
    events = {{pokes_.get(), POLLIN},
              {admits ? local_listener_.get() : -1, POLLIN},
              {admits ? network_listener_.get() : -1, POLLIN}};
    for (const Line& line : lines_) {
      events.push_back(line.socket.to_poll());
    }
    const Time deadline = std::min(next_deadline(), admits ? kNever : next_admission_);
    held.unlock();
    poll(events.data(), events.size(), milliseconds_until(deadline));
    held.lock();

    serve(events);
    if (ending_ && time_now() >= ending_->due) {
      const Ending ending = *std::exchange(ending_, std::nullopt);
      held.unlock();
      options_.end_job(ending.last_words, ending.exit_code);
      held.lock();
    }
  }
}

Time Sentinel::next_deadline() const {
  Time next = ending_ ? ending_->due : kNever;
  for (const Line& line : lines_) {
    next = std::min(next, line.deadline);
  }
  for (const auto& [number, inquiry] : inquiries_) {
    next = std::min(next, inquiry.has_own_report ? inquiry.end : inquiry.own_report_due);
  }
  return next;
}

// The events are those of run(). Lines that other threads have added since come after them.
void Sentinel::serve(std::span<const pollfd> events) {
  if (eventfd_t pokes = 0; events[0].revents != 0) {
    eventfd_read(pokes_.get(), &pokes);
  }
  const Time now = time_now();
  auto line = lines_.begin();
  for (const pollfd& event : events.subspan(3)) {
    if (event.revents != 0 || now >= line->deadline) {
      serve(*line);
    }
    ++line;
  }
  if (events[1].revents != 0) {
    admit(local_listener_);
  }
  if (events[2].revents != 0) {
    admit(network_listener_);
  }
  tend_inquiries();
  lines_.remove_if([](const Line& each) {
    return each.is_closing && (each.socket.is_flushed() || !each.socket.has_sent());
  });
}

void Sentinel::admit(const Descriptor& listener) {
  Descriptor socket = accept_from(listener);
  if (!socket) {
    if (errno != EAGAIN && errno != ECONNABORTED) {
      next_admission_ = time_now() + kPauseWithoutDescriptors;
    }
    return;
  }
  const auto is_stranger = [](const Line& line) {
    return line.role == Line::Role::kStranger && !line.is_closing;
  };
  if (std::ranges::count_if(lines_, is_stranger) >= kMostStrangers) {
    std::ranges::find_if(lines_, is_stranger)->is_closing = true;
  }

  const bool is_local = &listener == &local_listener_;
  const bool is_our_users = is_local && is_of_our_user(socket);
  if (!is_local) {
    limit_silence(socket, options_.silence_limit);
  }
  lines_.push_back({.number = ++lines_made_,
                    .socket = FramedSocket(std::move(socket), kMostHelloBytes),
                    .deadline = time_now() + kTimeForHello,
                    .is_our_users = is_our_users});
  serve(lines_.back());
}

Result<Sentinel::Line*> Sentinel::dial(const Address& address, Line::Role role) {
  const bool is_local = address.locale == options_.locale || !address.network.has_port();
  const std::string place = is_local ? "its local socket" : address.network.text();
  Result<Descriptor> socket =
      is_local ? connect_locally(address.socket_name()) : begin_connecting(address.network);
  WEFT_TRY(socket.status().within(place));
  if (!is_local) {
    limit_silence(*socket, options_.silence_limit);
  }
  lines_.push_back({.number = ++lines_made_,
                    .socket = FramedSocket(std::move(*socket), kMostBodyBytes),
                    .role = role,
                    .is_ours = true,
                    .place = place});
  const bool is_lifeline = role == Line::Role::kLifeline;
  lines_.back().socket.send(
      Kind::kHello,
      Hello{address.secret, is_lifeline ? std::optional(options_.self) : std::nullopt}.encode());
  poke();
  return &lines_.back();
}

Sentinel::Line* Sentinel::find_line(std::uint64_t number) {
  const auto found = std::ranges::find(lines_, number, &Line::number);
  return found != lines_.end() && !found->is_closing ? &*found : nullptr;
}

void Sentinel::serve(Line& line) {
  line.socket.exchange();
  while (const std::optional<SocketFrame> frame = line.socket.next()) {
    if (!line.is_closing) {
      on_frame(line, *frame);
    }
  }
  // The other machine has taken the lifeline. Its process may be slow to answer, or stopped.
  if (line.is_closing || (line.role == Line::Role::kLifeline && line.socket.has_sent())) {
    line.deadline = kNever;
  }
  if (line.is_closing) {
    return;
  }
  if (line.socket.has_ended()) {
    on_end(line, line.socket.describe_end());
  } else if (time_now() >= line.deadline) {
    on_end(line, "no answer came");
  }
}

void Sentinel::on_frame(Line& line, const SocketFrame& frame) {
  const auto kind = static_cast<Kind>(frame.kind);
  if (line.role == Line::Role::kStranger) {
    on_hello(line, frame);
  } else if (line.role == Line::Role::kLifeline) {
    on_lifeline_frame(line, frame);
  } else if (line.role == Line::Role::kCall) {
    finish_call(line, kind == Kind::kReply ? decode_reply(frame.body)
                                           : error(Code::kPeerFinalized, "its process has finalized"));
  } else if (const std::optional<Request> request = Request::decode(frame.body);
             request && kind >= Kind::kExamine && kind <= Kind::kFind) {
    on_request(line, kind, *request);
  } else {
    line.is_closing = true;
  }
}

void Sentinel::on_hello(Line& line, const SocketFrame& frame) {
  const std::optional<Hello> hello =
      static_cast<Kind>(frame.kind) == Kind::kHello ? Hello::decode(frame.body) : std::nullopt;
  if (!hello || !(are_equal(hello->secret, address_.secret) || (line.is_our_users && !hello->caller))) {
    line.is_closing = true;
    return;
  }
  line.socket.set_limit(kMostBodyBytes);
  line.role = hello->caller ? Line::Role::kLifeline : Line::Role::kGuest;
  if (hello->caller) {
    line.other = *hello->caller;
    line.socket.send(Kind::kWelcome);
    confirm(line);
  }
}

void Sentinel::on_end(Line& line, const std::string& cause) {
  if (line.role == Line::Role::kGuest) {
    reply(line, encode_reply(error(Code::kAborted, "nobody has accepted")));
  }
  line.is_closing = true;
  if (line.role == Line::Role::kLifeline) {
    on_lifeline_end(line, cause);
  } else if (line.role == Line::Role::kCall) {
    finish_call(line, error(Code::kSystem, line.place, ": ", cause));
  }
}

}  // namespace weft::watch
