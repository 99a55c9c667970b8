// Each process has a sentinel: a thread that sleeps on a few sockets, and never touches the lane. So it hears
// and passes on news while the program computes, and costs the program's calls nothing.
//
// Its lifelines go to the ranks 1, 2, 4, ... places ahead in its job, and to each job that it is connected
// with. wire.h has what they carry.

#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "host/sockets/framed_socket.h"
#include "host/watch/diagnosis.h"

namespace weft::watch {

// Any thread may make any call, and none waits for another process.
class Sentinel {
 public:
  struct Options {
    Identity self;
    std::uint64_t locale = 0;
    std::uint64_t launch = 0;  // equal in the ranks that one launcher has started
    int job_size = 1;
    std::chrono::seconds silence_limit{0};
    // For news that ends the job. It runs on the sentinel's thread, with no lock held.
    std::function<void(const std::string& last_words, int exit_code)> end_job;
  };

  // ---- The thread and its sockets (sentinel.cpp)

  static Result<std::unique_ptr<Sentinel>> start(Options options);
  Sentinel(const Sentinel&) = delete;
  Sentinel& operator=(const Sentinel&) = delete;
  // Unless it has said bye, the others take this for a death.
  ~Sentinel();
  // Closes all sockets in good order, and ends the thread.
  void say_bye();

  Status listen_on_network(SocketAddress where);
  Address address() const;

  // It is readable from any event that the program's thread might wait for, until that has answered it.
  int bell() const { return bell_.get(); }
  // False if it has not rung.
  bool answer_bell();

  // ---- Lifelines (sentinel_lifelines.cpp)

  // A node that is suspect counts as silent if no lifeline comes about, and not just as unreachable.
  enum class Standing : std::uint8_t { kTrusted, kSuspect };
  void tie(const Identity& other, const Address& address, Standing standing);
  // Whether each lifeline has come about, or failed to.
  bool is_settled() const;
  void untie(JobId job);
  // Whether it has made a lifeline to another job that is not yet leaving.
  bool is_tied_to_running_job() const;

  void announce(Notice notice);
  bool has_heard(Notice::Kind kind, std::uint64_t subject) const;
  // Also what this process has announced.
  std::vector<Notice> take_news();

  // ---- Inquiries (sentinel_inquiries.cpp)

  bool wants_report() const;
  void give_report(Report report);
  // Prints what all ranks are doing, and ends the job. Of several ranks that call it, the first does that.
  void time_out(std::string last_words);

  // ---- Ports and names (sentinel_calls.cpp)

  class Call {
   public:
    bool done() const { return done_.load(std::memory_order_acquire); }
    Result<std::string>& reply() { return reply_; }

   private:
    friend class Sentinel;

    Result<std::string> reply_ = std::string();
    std::atomic<bool> done_ = false;  // released after the reply
  };
  std::shared_ptr<Call> call(const Address& address, Kind kind, const Request& request, Time deadline);

  struct Knock {
    std::uint64_t line = 0;
    std::string card;
  };
  void open_port(const std::string& name);
  void close_port(const std::string& name);
  bool is_open(const std::string& name) const;
  // The knocker then waits for answer().
  std::optional<Knock> take_knock(const std::string& port);
  void answer(const Knock& knock, const std::string& reply_body);

 private:
  struct Line {
    enum class Role : std::uint8_t { kStranger, kGuest, kLifeline, kCall };

    std::uint64_t number = 0;
    FramedSocket socket;
    Role role = Role::kStranger;
    Time deadline = kNever;
    bool is_ours = false;       // this end has made it
    bool is_our_users = false;  // the other end is
    bool is_confirmed = false;  // a lifeline whose two ends know of it
    bool is_closing = false;    // it goes once all has been sent
    Standing standing = Standing::kTrusted;
    Identity other;
    std::string place;  // where it leads
    std::shared_ptr<Call> call;
  };

  struct OpenInquiry {
    std::optional<std::uint64_t> way_back;  // a line; none at the asker
    bool has_own_report = false;
    Time own_report_due;
    Time end;
    // These three are the asker's.
    std::optional<std::uint64_t> guest;  // the line that has asked for it; none at a time limit
    Findings findings;
    bool is_concluded = false;
  };

  struct Ending {
    std::string last_words;
    int exit_code = 0;
    Time due;
  };

  explicit Sentinel(Options options) : options_(std::move(options)) {}
  static void prepare_for_forks(Sentinel& sentinel);
  void close_sockets();
  void stop();
  void run();
  Time next_deadline() const;
  void serve(std::span<const pollfd> events);
  void admit(const Descriptor& listener);
  Result<Line*> dial(const Address& address, Line::Role role);
  Line* find_line(std::uint64_t number);
  void serve(Line& line);
  void on_frame(Line& line, const SocketFrame& frame);
  void on_hello(Line& line, const SocketFrame& frame);
  void on_end(Line& line, const std::string& cause);
  void ring();
  void poke() const;
  void end_job_by(Ending ending);

  void confirm(Line& line);
  void on_lifeline_frame(Line& line, const SocketFrame& frame);
  void on_lifeline_end(const Line& line, const std::string& cause);
  void hear(Notice notice, const Line* source);
  void heed(const Notice& notice);

  void begin_inquiry(std::optional<std::uint64_t> guest);
  void join_inquiry(const Inquiry& inquiry, const Line* source);
  void pass_back(const Report& report);
  void give_own_report(Report report, Time due_by);
  void tend_inquiries();
  void conclude(OpenInquiry& inquiry);

  void on_request(Line& line, Kind kind, const Request& request);
  std::string serve_name(Kind kind, const Request& request);
  static void reply(Line& line, const std::string& body);
  void finish_call(Line& line, Result<std::string> reply);

  const Options options_;
  pid_t owner_ = 0;
  std::thread thread_;
  Descriptor bell_;
  Descriptor pokes_;
  std::atomic<bool> has_rung_ = false;  // a hint; the mutex orders what has happened

  mutable std::mutex mutex_;  // for all below
  bool is_stopping_ = false;
  Address address_;
  Descriptor local_listener_;
  Descriptor network_listener_;
  Time next_admission_;
  std::list<Line> lines_;  // only the thread removes any
  std::uint64_t lines_made_ = 0;
  std::optional<Ending> ending_;

  std::map<std::pair<Notice::Kind, std::uint64_t>, Notice> heard_;
  std::vector<Notice> news_;

  std::map<std::uint64_t, OpenInquiry> inquiries_;
  std::optional<ProcessId> first_overdue_;

  std::map<std::string, std::deque<Knock>> ports_;
  std::map<std::string, std::string> names_;
};

// The exit code of a job that has met a time limit: ETIMEDOUT.
constexpr int kExitTimedOut = 110;

}  // namespace weft::watch
