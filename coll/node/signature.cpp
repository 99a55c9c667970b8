#include "coll/node/signature.h"

#include "host/base/text.h"

namespace weft::coll {

std::string Signature::describe() const {
  switch (kind) {
    case Collective::Kind::kAllreduce:
      return concat("allreduce (", name_of(op), ") of ", size_bytes / size_of(type), ' ', name_of(type));
    case Collective::Kind::kBroadcast:
      return concat("broadcast of ", size_bytes, " bytes from root ", root);
    default:
      return std::string(name_of(kind));
  }
}

}  // namespace weft::coll
