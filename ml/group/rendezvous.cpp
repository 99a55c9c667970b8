// One all-gather through a store:
//
//   rank 0                                        another rank
//   sets "round" to a new random word W  ------>  reads it, and again whenever it changes
//   waits for each "W/rank"              <------  sets that to a random word of its own, and its text
//   sets "W/all"                         ------>  accepts it if it holds that word
//
// So nothing that an earlier group has left can be taken for this one's.

#include "ml/group/rendezvous.h"

#include <algorithm>
#include <thread>

#include "host/base/record.h"
#include "host/base/system.h"
#include "ml/group/rank_names.h"

namespace weft::ml {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::size_t kWordBytes = sizeof(std::uint64_t);

class StoreRendezvous final : public Rendezvous {
 public:
  StoreRendezvous(Store& store, int rank, std::vector<int> names, Timeout timeout)
      : store_(store), rank_(rank), names_(std::move(names)), timeout_(timeout) {}

  Result<std::vector<std::string>> all_gather(const std::string& mine) override {
    round_key_ = concat("weft/round ", rounds_++);
    const std::string entry = concat(text_of(bytes_of(random_bits())), mine);
    Result<std::vector<std::string>> entries = rank_ == 0 ? lead(entry) : follow(entry);
    WEFT_TRY(entries.status());
    for (std::string& each : *entries) {
      each.erase(0, kWordBytes);
    }
    return entries;
  }

 private:
  static std::string key_of(const std::string& word, int rank) { return concat("weft/", word, '/', rank); }
  static std::string key_of_all(const std::string& word) { return concat("weft/", word, "/all"); }

  Result<std::vector<std::string>> lead(const std::string& entry) {
    const std::string word = concat(random_bits());
    WEFT_TRY(store_.set(round_key_, word));
    std::vector entries{entry};
    while (entries.size() < names_.size()) {
      Result<std::optional<std::string>> next = store_.find(key_of(word, static_cast<int>(entries.size())));
      WEFT_TRY(next.status());
      if (*next) {
        entries.push_back(std::move(**next));
      } else if (!pause()) {
        return timed_out(word);
      }
    }
    WEFT_TRY(store_.set(key_of_all(word), encode_texts(entries)));
    return entries;
  }

  Result<std::vector<std::string>> follow(const std::string& entry) {
    std::string word;
    do {
      Result<std::optional<std::string>> latest = store_.find(round_key_);
      WEFT_TRY(latest.status());
      if (*latest && **latest != word) {
        word = **latest;
        WEFT_TRY(store_.set(key_of(word, rank_), entry));
      }
      Result<std::optional<std::string>> all = store_.find(key_of_all(word));
      WEFT_TRY(all.status());
      Result<std::vector<std::string>> entries = decode_texts(all->value_or(""), names_.size());
      if (entries.ok() && (*entries)[rank_] == entry) {
        return entries;
      }
    } while (pause());
    return timed_out(word);
  }

  // False once the time is up.
  bool pause() const {
    const Clock::duration waited = Clock::now() - start_;
    std::this_thread::sleep_for(std::clamp<Clock::duration>(waited / 16, 200us, 50ms));
    return timeout_ == 0ms || std::chrono::floor<Timeout>(waited) < timeout_;
  }

  Status timed_out(const std::string& word) {
    const auto is_set = [&](const std::string& key) {
      Result<std::optional<std::string>> value = store_.find(key);
      return value.ok() && value->has_value();
    };
    std::vector<int> missing;
    const bool is_led = !word.empty() && !is_set(key_of_all(word));
    for (int rank = 1; is_led && std::cmp_less(rank, names_.size()); ++rank) {
      if (!is_set(key_of(word, rank))) {
        missing.push_back(names_[rank]);
      }
    }
    if (missing.empty()) {
      missing.push_back(names_.front());
    }
    return error(Code::kAborted, "timed out after ", timeout_.count(), " ms: ", name_ranks(missing),
                 " did not come");
  }

  Store& store_;
  int rank_;
  std::vector<int> names_;
  Timeout timeout_;
  Clock::time_point start_ = Clock::now();
  int rounds_ = 0;
  std::string round_key_;
};

}  // namespace

std::unique_ptr<Rendezvous> meet_in(Store& store, int rank, std::vector<int> names, Timeout timeout) {
  return std::make_unique<StoreRendezvous>(store, rank, std::move(names), timeout);
}

std::string encode_texts(std::span<const std::string> texts) {
  RecordWriter record;
  for (const std::string& text : texts) {
    record.put_text(text);
  }
  return record.bytes();
}

Result<std::vector<std::string>> decode_texts(std::string_view bytes, std::size_t count) {
  RecordReader record(bytes);
  std::vector<std::string> texts;
  while (record.has_more()) {
    texts.push_back(record.take_text());
  }
  if (!record.is_done() || texts.size() != count) {
    return error(Code::kInvalidArgument, "the ranks' contact data is damaged");
  }
  return texts;
}

}  // namespace weft::ml
