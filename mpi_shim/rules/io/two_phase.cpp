// Collective buffering (Thakur, Gropp and Lusk, "Data Sieving and Collective I/O in ROMIO", 1999), for ranks
// whose short runs interleave. The file is cut into stripes, which go round the aggregators in turn:
//
//   stripe       | 0 | 1 | 2 | 3 | 4 | 5 | ...
//   aggregator     0   1   2   0   1   2
//   round        |     0     |     1     |
//
// So a rank's data for one round is one stretch of its payload. In each round the ranks tell the aggregators
// their patches, and the data moves between them and the aggregators, which alone touch the file.

#include "host/layout/cursor.h"
#include "mpi_shim/rules/agreement.h"
#include "mpi_shim/rules/io/stripe.h"
#include "mpi_shim/rules/io/transfer.h"

namespace weft::mpi::io {
namespace {

// A rank whose runs are longer does as well alone.
constexpr std::size_t kLongestShortRunBytes = 32 * kKiB;
constexpr Integer kNoOffset = INT64_MAX;

// What a rank tells all others before they choose a way.
struct Claim {
  Integer begin = kNoOffset;
  Integer end = 0;
  std::size_t size_bytes = 0;
  bool is_ordered = true;
  bool has_short_runs = false;
  Buffering buffering;
};

Claim claim_of(const Region& region, const Buffering& buffering) {
  if (region.size() == 0) {
    return {.buffering = buffering};
  }
  Claim claim{region.begin(), region.end(), region.size(), region.is_ordered, false, buffering};
  if (!region.view.is_contiguous() && claim.end - claim.begin != static_cast<Integer>(claim.size_bytes)) {
    claim.has_short_runs = std::ranges::any_of(region.layout->pieces(), [](const Piece& piece) {
      return piece.is_leaf() && piece.unit_bytes <= kLongestShortRunBytes;
    });
  }
  return claim;
}

// Leaves the claims sorted by their beginnings.
bool is_worth_buffering(std::vector<Claim>& claims) {
  std::ranges::sort(claims, {}, &Claim::begin);
  bool interleave = false;
  Integer end = 0;
  double total_bytes = 0;
  for (const Claim& claim : claims) {
    interleave |= claim.begin < end;
    end = std::max(end, claim.end);
    total_bytes += static_cast<double>(claim.size_bytes);
  }
  // If many ranks wanted the same bytes, an aggregator would hold them many times.
  return interleave && total_bytes <= 2 * static_cast<double>(end - claims.front().begin) &&
         std::ranges::all_of(claims, &Claim::is_ordered) &&
         std::ranges::any_of(claims, &Claim::has_short_runs);
}

class TwoPhase {
 public:
  TwoPhase(const Transfer& transfer, const Buffering& buffering, Outcome& outcome)
      : transfer_(transfer),
        team_(*transfer.file.team),
        buffering_(buffering),
        outcome_(outcome),
        cursor_(transfer.region.view, transfer.region.first),
        told_(team_.size()),
        heard_(team_.size()) {}

  void run(Integer begin) {
    while (begin != kNoOffset) {
      run_round(begin / buffering_.stripe_bytes);
      begin = std::ranges::min(heard_, {}, &Notice::next_offset).next_offset;
    }
  }

 private:
  // From one rank to another, in one round.
  struct Notice {
    std::size_t first_patch = 0;
    std::size_t patches = 0;
    std::size_t first_byte = 0;
    std::size_t size_bytes = 0;
    Integer next_offset = kNoOffset;  // of the sender's data after this round
  };

  int aggregator_of(Integer stripe) const {
    return static_cast<int>(stripe % buffering_.aggregators * team_.size() / buffering_.aggregators);
  }

  Integer next_offset() const {
    return cursor_.remaining() == 0 || !outcome_.ok() ? kNoOffset : offset_at(cursor_.peek(1).first);
  }

  // Takes this rank's bytes in a stripe from the cursor.
  std::size_t cut_patches(Integer stripe) {
    const std::size_t before = cursor_.remaining();
    while (next_offset() != kNoOffset && next_offset() / buffering_.stripe_bytes == stripe) {
      const Runs runs = cursor_.peek(cursor_.remaining());
      const auto offset = static_cast<std::size_t>(offset_at(runs.first) % buffering_.stripe_bytes);
      const std::size_t room = static_cast<std::size_t>(buffering_.stripe_bytes) - offset;
      Patch patch{static_cast<std::uint32_t>(offset),
                  static_cast<std::uint32_t>(std::min(runs.run_bytes, room))};
      if (runs.count > 1 && runs.run_bytes < room) {
        const std::size_t fitting = (room - runs.run_bytes) / static_cast<std::size_t>(runs.stride) + 1;
        patch.count = static_cast<std::uint32_t>(std::min(runs.count, fitting));
        patch.stride = patch.count > 1 ? static_cast<std::uint32_t>(runs.stride) : 0;
      }
      patches_.push_back(patch);
      cursor_.advance(std::size_t{patch.count} * patch.run_bytes);
    }
    return before - cursor_.remaining();
  }

  // Gives this rank's data of the round, or the room for it.
  std::span<std::byte> deal(Integer first_stripe, std::size_t done) {
    patches_.clear();
    std::ranges::fill(told_, Notice());
    std::size_t size_bytes = 0;
    for (Integer stripe = first_stripe; stripe < first_stripe + buffering_.aggregators; ++stripe) {
      Notice& notice = told_[aggregator_of(stripe)];
      notice = {.first_patch = patches_.size(), .first_byte = size_bytes};
      notice.size_bytes = cut_patches(stripe);
      notice.patches = patches_.size() - notice.first_patch;
      size_bytes += notice.size_bytes;
      if (aggregator_of(stripe) == team_.rank()) {
        own_stripe_ = stripe;
      }
    }
    Payload& payload = transfer_.payload;
    const Buffer data =
        Buffer::host(writes() ? payload.load(done, size_bytes) : payload.room(done, size_bytes));
    return {data.data, data.size};
  }

  // Afterwards `heard_` says where each rank's patches and bytes lie here.
  Notice exchange_notices() {
    for (Notice& notice : told_) {
      if (!outcome_.ok()) {
        notice = {};
      }
      notice.next_offset = next_offset();
    }
    check(team_.run({.kind = coll::Collective::Kind::kAlltoall,
                     .input = buffer_of(std::span(told_)),
                     .output = buffer_of(std::span(heard_))}));
    Notice total;
    for (Notice& notice : heard_) {
      notice.first_patch = std::exchange(total.patches, total.patches + notice.patches);
      notice.first_byte = std::exchange(total.size_bytes, total.size_bytes + notice.size_bytes);
    }
    return total;
  }

  template <class Cut>
  void exchange(const std::vector<Notice>& sent, const void* from, const std::vector<Notice>& received,
                void* to, Cut cut) {
    coll::Blocks blocks;
    for (int rank = 0; rank < team_.size(); ++rank) {
      blocks.add_input(cut(from, sent[rank]));
      blocks.add_output(cut(to, received[rank]));
    }
    check(team_.run({.kind = coll::Collective::Kind::kAlltoallv, .blocks = &blocks}));
  }

  static Buffer patches_of(const void* all, const Notice& notice) {
    return Buffer::host(static_cast<const Patch*>(all) + notice.first_patch, notice.patches * sizeof(Patch));
  }
  static Buffer data_of(const void* all, const Notice& notice) {
    return Buffer::host(static_cast<const std::byte*>(all) + notice.first_byte, notice.size_bytes);
  }

  void access_own_stripe(std::byte* packed) {
    const CallbackScope unlocked;
    PosixFile& file = transfer_.file.posix;
    const Integer start = own_stripe_ * buffering_.stripe_bytes;
    if (writes()) {
      stripe_.write(file, start, served_, packed);
    } else {
      stripe_.read(file, start, served_, packed);
    }
  }

  void run_round(Integer first_stripe) {
    const std::size_t done = transfer_.region.size() - cursor_.remaining();
    std::span<std::byte> own;
    outcome_.attempt([&] { own = deal(first_stripe, done); });
    const Notice total = exchange_notices();
    served_.resize(total.patches);
    exchange(told_, patches_.data(), heard_, served_.data(), patches_of);

    std::byte* const packed = packed_.take(total.size_bytes).data();
    if (writes()) {
      exchange(told_, own.data(), heard_, packed, data_of);
    }
    if (!served_.empty()) {
      outcome_.attempt([&] { access_own_stripe(packed); });
    }
    if (!writes()) {
      exchange(heard_, packed, told_, own.data(), data_of);
      outcome_.attempt([&] { transfer_.payload.store(done, own); });
    }
  }

  bool writes() const { return transfer_.direction == Direction::kWrite; }

  const Transfer& transfer_;
  coll::Team& team_;
  Buffering buffering_;
  Outcome& outcome_;  // a rank that has failed goes on with no data
  Cursor cursor_;
  std::vector<Patch> patches_;
  std::vector<Notice> told_;
  std::vector<Notice> heard_;

  // As an aggregator.
  Integer own_stripe_ = 0;
  std::vector<Patch> served_;
  Room packed_;
  Stripe stripe_;
};

}  // namespace

std::size_t move_together(const Transfer& transfer) {
  File& file = transfer.file;
  Outcome outcome;
  std::vector<Claim> claims = gather_all(*file.team, claim_of(transfer.region, file.buffering));
  const Buffering buffering = claims.front().buffering;
  std::size_t moved = 0;
  if (!file.is_atomic && buffering.is_allowed && is_worth_buffering(claims)) {
    Transfer within_file = transfer;
    if (transfer.direction == Direction::kRead) {
      outcome.attempt([&] {
        within_file.region = transfer.region.front(transfer.region.size_before(file.posix.size()));
      });
    }
    TwoPhase(within_file, buffering, outcome).run(claims.front().begin);
    moved = within_file.region.size();
  } else {
    outcome.attempt([&] { moved = move_alone(transfer); });
  }
  outcome.agree(*file.team);
  return moved;
}

}  // namespace weft::mpi::io
