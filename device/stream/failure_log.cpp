#include "device/stream/failure_log.h"

#include <algorithm>
#include <utility>

namespace weft::device::stream {

void FailureLog::note(const StreamName& stream, const Status& failure) {
  const auto is_of_stream = [&](const Failure& each) {
    return each.stream.id == stream.id && each.stream.may_be(stream);
  };
  if (!failure.ok() && std::none_of(failures_.begin(), failures_.end(), is_of_stream)) {
    failures_.push_back({stream, {failure.code(), concat("an earlier stream-ordered ", failure.message())}});
  }
}

Status FailureLog::take(const StreamName& stream) {
  const auto is_of_stream = [&](const Failure& each) { return each.stream.may_be(stream); };
  const auto found = std::find_if(failures_.begin(), failures_.end(), is_of_stream);
  if (found == failures_.end() || stream.is_capturing) {
    return {};
  }
  Status failure = std::move(found->status);
  failures_.remove_if(is_of_stream);
  return failure;
}

Status FailureLog::take_all() {
  return failures_.empty() ? Status() : std::exchange(failures_, {}).front().status;
}

}  // namespace weft::device::stream
