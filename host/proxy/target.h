#pragma once

#include <memory>
#include <vector>

#include "host/proxy/core.h"
#include "host/proxy/fifo.h"
#include "host/rma/control.h"

namespace weft::proxy {

// Serves the streams of records that come to a member, and replies.
class Target {
 public:
  explicit Target(Core& core) : core_(core), sources_(core.peers.size()) {}

  void add_window(std::uint32_t number, const Member::Region& region);
  // Orders that were added may still use it.
  void remove_window(std::uint32_t number);

  void on_batch(int rank, Bytes records);
  // True if anything happened.
  bool advance();

 private:
  struct Window {
    Member::Region region;
    bool is_present = false;
    bool is_watched = false;
    rma::Control* control = nullptr;  // of a region on the host
  };
  // The stream has taken effect up to `place` once that many orders have.
  struct Milestone {
    std::uint64_t order_end = 0;
    std::uint64_t place = 0;
  };
  struct Source {
    int rank = 0;
    bool is_busy = false;
    Fifo<std::byte> held;          // records
    std::size_t served_bytes = 0;  // of the next record, in earlier tries
    std::uint64_t served_place = 0;

    // Counts of orders that include: all of this source's, those before its latest fence, those that have
    // results.
    std::uint64_t order_end = 0;
    std::uint64_t fenced_order_end = 0;
    std::uint64_t results_order_end = 0;

    Fifo<Milestone> milestones;
    Fifo<std::byte> results;
    std::uint64_t finished_place = 0;
    std::uint64_t reported_place = 0;
  };

  // Gives the bytes of the records that it has served.
  std::size_t serve(Source& source, Bytes records);
  // The short way for those that are like one that has just been served.
  std::size_t serve_repeats(Source& source, const Record& record, Bytes records);
  // These are false if the record has to be tried again, or has failed the team.
  [[gnu::always_inline]] bool serve_record(Source& source, const Record& record, const std::byte* operands);
  [[gnu::always_inline]] bool access(Source& source, const Record& record, const std::byte* operands);
  bool access_host(Source& source, const Record& record, const std::byte* operands, const Window& window);
  [[gnu::always_inline]] bool access_gpu(Source& source, const Record& record, const std::byte* operands,
                                         std::byte* address);
  bool signal(Source& source, const Record& record, std::uint64_t value);
  [[gnu::cold]] bool refuse(const Source& source, const Record& record);

  bool has_retired(std::uint64_t order_end) const {
    return order_end == 0 || core_.orders->retired() >= order_end;
  }
  bool advance(Source& source);
  bool reply(Source& source);

  Core& core_;
  std::vector<Window> windows_;                   // by number
  std::vector<std::unique_ptr<Source>> sources_;  // by rank; null until it sends
  std::vector<Source*> busy_;                     // all that have anything unacknowledged
  std::unique_ptr<rma::Control> own_control_;     // for regions on the host that are in no rma::Window
  bool is_open_to_network_ = false;               // which may write to this GPU
};

}  // namespace weft::proxy
