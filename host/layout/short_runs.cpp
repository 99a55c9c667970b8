#include "host/layout/short_runs.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace weft {

#if defined(__x86_64__)
namespace {

constexpr std::size_t kVectorBytes = 64;

template <Direction kDirection>
[[gnu::target("avx512f,avx512bw,bmi2"), gnu::always_inline]] inline void copy_by_mask(
    std::byte* run, std::byte* packed, std::size_t size_bytes) {
  const __mmask64 mask = _bzhi_u64(~std::uint64_t{0}, static_cast<unsigned>(size_bytes));
  if constexpr (kDirection == Direction::kPack) {
    _mm512_storeu_si512(packed, _mm512_maskz_loadu_epi8(mask, run));
  } else {
    _mm512_mask_storeu_epi8(run, mask, _mm512_loadu_si512(packed));
  }
}

// It leaves the last vector of the packed bytes, and so needs no mask on that side.
template <Direction kDirection>
[[gnu::target("avx512f,avx512bw,bmi2")]] const Piece* copy_by_masks(const Piece* piece, const Piece* last,
                                                                    std::byte* unit, std::byte* packed,
                                                                    std::size_t most_bytes) {
  constexpr std::size_t kMostRunsInPiece = 4;

  const std::byte* const end = packed + most_bytes;
  for (; piece != last; ++piece) {
    const std::size_t run_bytes = piece->unit_bytes;
    const std::size_t count = piece->count;
    if (!piece->is_leaf() || run_bytes > kVectorBytes || count > kMostRunsInPiece ||
        count * kVectorBytes >= static_cast<std::size_t>(end - packed)) [[unlikely]] {
      break;
    }
    std::byte* run = displace(unit, piece->offset);
    copy_by_mask<kDirection>(run, packed, run_bytes);
    packed += run_bytes;
    for (std::size_t done = 1; done != count; ++done, packed += run_bytes)
      [[unlikely]] {
        run = displace(run, piece->stride);
        copy_by_mask<kDirection>(run, packed, run_bytes);
      }
  }
  return piece;
}

}  // namespace
#endif

const Piece* copy_short_runs([[maybe_unused]] Direction direction, const Piece* piece,
                             [[maybe_unused]] const Piece* last, [[maybe_unused]] std::byte* unit,
                             [[maybe_unused]] std::byte* packed, [[maybe_unused]] std::size_t most_bytes) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("bmi2")) {
    const auto copy =
        direction == Direction::kPack ? copy_by_masks<Direction::kPack> : copy_by_masks<Direction::kUnpack>;
    return copy(piece, last, unit, packed, most_bytes);
  }
#endif
  return piece;
}

}  // namespace weft
