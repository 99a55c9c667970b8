#include "ml/group/gathered_bootstrap.h"

#include "host/base/bytes.h"
#include "host/base/hash.h"
#include "host/base/system.h"

namespace weft::ml {
namespace {

struct Introduction {
  std::uint64_t job;  // the first rank's counts
  std::uint64_t machine;
  std::uint64_t process;
};

}  // namespace

Result<std::unique_ptr<GatheredBootstrap>> GatheredBootstrap::open(Rendezvous& rendezvous, int rank,
                                                                   int size) {
  const Introduction mine{random_bits(), hash_text(machine_identity()), process_token()};
  Result<std::vector<std::string>> all = rendezvous.all_gather(std::string(text_of(bytes_of(mine))));
  WEFT_TRY(all.status());

  std::unique_ptr<GatheredBootstrap> made(new GatheredBootstrap(rendezvous, rank));
  std::map<std::uint64_t, int> first_ranks;
  for (int other = 0; other < size; ++other) {
    if ((*all)[other].size() != sizeof(Introduction)) {
      return error(Code::kMismatch, "rank ", other, " has another version of Weft");
    }
    const auto theirs = read_as<Introduction>(bytes_of_text((*all)[other]));
    made->machines_.push_back(first_ranks.try_emplace(theirs.machine, other).first->second);
    made->shares_the_process_ |= other != rank && theirs.process == mine.process;
  }
  made->job_name_ = concat("group-", read_as<Introduction>(bytes_of_text(all->front())).job);
  return made;
}

Status GatheredBootstrap::publish(std::string_view key, std::string_view value) {
  unfenced_[std::string(key)] = value;
  return {};
}

Status GatheredBootstrap::fence() {
  for (const auto& [key, value] : std::exchange(unfenced_, {})) {
    Result<std::vector<std::string>> all = rendezvous_.all_gather(value);
    WEFT_TRY(all.status());
    published_[key] = std::move(*all);
  }
  return {};
}

Result<std::string> GatheredBootstrap::look_up(int rank, std::string_view key) {
  const auto found = published_.find(key);
  if (found == published_.end() || rank >= size()) {
    return error(Code::kInvalidArgument, quote(key), " was not published");
  }
  return found->second[rank];
}

}  // namespace weft::ml
