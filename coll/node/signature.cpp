#include "coll/node/signature.h"

#include "host/base/bytes.h"
#include "host/base/hash.h"
#include "host/base/text.h"

namespace weft::coll {
namespace {

constexpr int kEntryShift = 46;
constexpr int kExitShift = 48;
constexpr int kPlacesShift = 50;

const char* name_of_sync(std::uint64_t bits) {
  const auto sync = static_cast<Sync>(bits & 3);
  if (sync == Sync::kMine) {
    return "mine";
  }
  return sync == Sync::kNone ? "none" : "all";
}

std::string describe_terms(std::uint64_t word) {
  std::string text;
  if (((word >> kEntryShift) & 0xf) != 0) {
    text += concat(" with entry ", name_of_sync(word >> kEntryShift), " and exit ",
                   name_of_sync(word >> kExitShift));
  }
  if (word >> kPlacesShift != 0) {
    text += concat(" in windows and at offsets with the hash ", word >> kPlacesShift);
  }
  return text;
}

}  // namespace

std::uint64_t Signature::terms_of(const Collective& call) {
  constexpr std::uint64_t kMostPlaces = ~std::uint64_t{0} >> kPlacesShift;
  const std::uint64_t places = call.registered == nullptr ? 0 : 1 + call.registered->digest % kMostPlaces;
  return static_cast<std::uint64_t>(call.entry) << kEntryShift |
         static_cast<std::uint64_t>(call.exit) << kExitShift | places << kPlacesShift;
}

std::int32_t Signature::hash_of_shares(const Blocks& blocks) {
  return static_cast<std::int32_t>(hash_text(text_of(std::as_bytes(std::span(blocks.share_offsets)))));
}

std::string Signature::describe() const {
  const std::uint64_t size_bytes = size_and_terms % (std::uint64_t{1} << kEntryShift);
  std::string text(name_of(kind));
  if ((details & kUserOperator) != 0) {
    text += concat(" (the program's operator) of ", size_bytes, " bytes");
  } else if (reduces(kind)) {
    const Combination combination{
        {type, op}, static_cast<NarrowFloat>(details & kNarrowMask), (details & kAverages) != 0};
    text += concat(" (", combination.operator_name(), ") of ", size_bytes / combination.element_bytes(), ' ',
                   combination.type_name());
  } else if (kind != Collective::Kind::kBarrier && !has_blocks(kind)) {
    text += concat(" of ", size_bytes, " bytes");
  }
  if (has_root(kind)) {
    text += concat(" with root ", root);
  } else if (root != 0) {
    text += concat(" in shares whose sizes have the hash ", static_cast<std::uint32_t>(root));
  }
  return text + ((details & kSwaps) != 0 ? " in place" : "") + describe_terms(size_and_terms);
}

Status disagreement(std::string_view rank, std::string_view call, std::string_view other_rank,
                    std::string_view other_call) {
  return error(Code::kMismatch, "ranks disagree: ", rank, " called ", call, ", but ", other_rank, " called ",
               other_call);
}

}  // namespace weft::coll
