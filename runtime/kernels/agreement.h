#pragma once

#include <vector>

#include "host/messaging/setup_collectives.h"

namespace weft::runtime {

// The all-gathers of a collective set-up, each of which also spreads one rank's failure to all.
class Agreement {
 public:
  // The arguments outlive it.
  Agreement(Messenger& messenger, const Channel& channel, Absence absence = kNeverAbsent)
      : messenger_(messenger), channel_(channel), absence_(absence) {}

  template <class T>
  Result<std::vector<T>> exchange(const T& mine, const Status& outcome) {
    struct Entry {
      T value;
      Code code;
    };
    const Entry own{mine, outcome.code()};
    std::vector<Entry> entries(static_cast<std::size_t>(channel_.size()));
    WEFT_TRY(gather(bytes_of(own), std::as_writable_bytes(std::span(entries))));
    std::vector<T> values;
    for (const Entry& entry : entries) {
      if (entry.code != Code::kOk) {
        return learn_failure(values.size(), entry.code, outcome);
      }
      values.push_back(entry.value);
    }
    return values;
  }

  Status meet(const Status& outcome) { return exchange(char{}, outcome).status(); }

 private:
  Status gather(Bytes mine, std::span<std::byte> all);
  Status learn_failure(std::size_t rank, Code code, const Status& own);

  Messenger& messenger_;
  const Channel& channel_;
  Absence absence_;
};

}  // namespace weft::runtime
