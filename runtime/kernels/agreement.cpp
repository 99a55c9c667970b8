#include "runtime/kernels/agreement.h"

#include <array>

namespace weft::runtime {

Status Agreement::gather(Bytes mine, std::span<std::byte> all) {
  return setup_allgather(messenger_, channel_, 0, mine, all, absence_);
}

Status Agreement::learn_failure(std::size_t rank, Code code, const Status& own) {
  using Text = std::array<char, 256>;
  Text text{};
  own.message().copy(text.data(), text.size() - 1);
  std::vector<Text> texts(static_cast<std::size_t>(channel_.size()));
  const Status gathered = gather(bytes_of(text), std::as_writable_bytes(std::span(texts)));
  WEFT_TRY(own);
  WEFT_TRY(gathered);
  return error(code, "in rank ", rank, ": ", texts[rank].data());
}

}  // namespace weft::runtime
