#include "coll/node/signature.h"

#include "host/base/bytes.h"
#include "host/base/hash.h"
#include "host/base/text.h"

namespace weft::coll {

std::int32_t Signature::hash_of_shares(const Blocks& blocks) {
  return static_cast<std::int32_t>(hash_text(text_of(std::as_bytes(std::span(blocks.share_offsets)))));
}

std::string Signature::describe() const {
  std::string text(name_of(kind));
  if (reduces(kind)) {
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
  return (details & kSwaps) != 0 ? text + " in place" : text;
}

}  // namespace weft::coll
