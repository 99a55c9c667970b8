#include "tools/mpiexec/hosts.h"

#include <fcntl.h>
#include <iconv.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <map>
#include <span>

#include "host/base/descriptor.h"
#include "host/base/read_to_end.h"
#include "host/base/split.h"
#include "host/base/system.h"

namespace weft::launcher {
namespace {

using Tokens = std::span<const std::string_view>;

constexpr std::size_t kMostNameBytes = 255;
constexpr std::size_t kMostShownBytes = 60;

std::string shown(std::string_view text) {
  return quote(text.substr(0, kMostShownBytes)) + (text.size() > kMostShownBytes ? "..." : "");
}

// ---- One host

// Words, and each ':' and '=' alone.
std::vector<std::string_view> tokens_of(std::string_view text) {
  std::vector<std::string_view> tokens;
  for (std::size_t start = 0; (start = text.find_first_not_of(" \t", start)) != std::string_view::npos;) {
    const std::size_t end = std::max(start + 1, std::min(text.find_first_of(" \t:=", start), text.size()));
    tokens.push_back(text.substr(start, end - start));
    start = end;
  }
  return tokens;
}

// The name reaches a remote shell's command line.
Status check_name(std::string_view name) {
  const auto is_plain = [](unsigned char each) {
    return std::isalnum(each) != 0 ||
           std::string_view("-._@").find(static_cast<char>(each)) != std::string_view::npos;
  };
  if (name.size() <= kMostNameBytes && !name.starts_with('-') && name.find("@-") == std::string_view::npos &&
      std::ranges::all_of(name, is_plain)) {
    return {};
  }
  const bool is_range = name.find('[') != std::string_view::npos;
  return error(Code::kInvalidArgument, shown(name), " is no host's name or IPv4 address",
               is_range ? "; 'scontrol show hostnames' writes a range out" : "");
}

Status parse_slots(std::string_view what, Tokens value, std::optional<int>& slots) {
  const std::string_view text = value.empty() ? "" : value.front();
  const std::int64_t count = parse_integer(text).value_or(0);
  if (count < 1 || count > kMaxRanks) {
    return error(Code::kInvalidArgument, what, " needs a number from 1 to ", kMaxRanks, ", not ",
                 shown(text));
  }
  if (slots) {
    return error(Code::kInvalidArgument, what, " gives a number that the host already has");
  }
  slots = static_cast<int>(count);
  return {};
}

Result<Host> parse_host(Tokens tokens) {
  WEFT_TRY(check_name(tokens.front()));
  Host host{.name = std::string(tokens.front())};
  std::optional<int> slots;
  for (tokens = tokens.subspan(1); !tokens.empty();) {
    const std::string_view key = tokens.size() > 1 && tokens[1] == "=" ? tokens[0] : "";
    const Tokens value = tokens.subspan(key.empty() ? 1 : 2);
    if (tokens[0] == ":") {
      WEFT_TRY(parse_slots("':'", value, slots));
    } else if (key == "slots" || key == "cpu" || key == "count") {
      WEFT_TRY(parse_slots(key, value, slots));
    } else if (key == "max_slots" || key == "max-slots") {
      WEFT_TRY(parse_slots(key, value, host.most_ranks));
    } else {
      return error(Code::kInvalidArgument, shown(tokens[0]), " cannot follow a host; write HOST:N or ",
                   "HOST slots=N, and perhaps max_slots=N");
    }
    tokens = value.subspan(1);
  }
  host.slots = slots.value_or(host.most_ranks.value_or(1));
  if (host.slots > host.most_ranks.value_or(kMaxRanks)) {
    return error(Code::kInvalidArgument, "slots is more than max_slots");
  }
  return host;
}

// ---- Lists

const std::string& own_name() {
  static const char* const kInSlurm = std::getenv("SLURMD_NODENAME");
  static const std::string kName = kInSlurm != nullptr ? kInSlurm : host_name();
  return kName;
}

class HostTable {
 public:
  Status add(Tokens tokens) {
    Result<Host> host = parse_host(tokens);
    WEFT_TRY(host.status());
    if (is_this_machine(*host)) {
      host->name = own_name();  // or an engine would take its names for several nodes
    }
    if ((slots_ += host->slots) > kMaxRanks) {
      return error(Code::kInvalidArgument, "the hosts have more than ", kMaxRanks, " slots");
    }
    const auto [place, is_new] = places_.try_emplace(host->name, hosts_.size());
    if (is_new) {
      hosts_.push_back(std::move(*host));
      return {};
    }
    Host& known = hosts_[place->second];
    known.slots += host->slots;
    known.most_ranks = known.most_ranks && host->most_ranks
                           ? std::optional(std::min(*known.most_ranks + *host->most_ranks, kMaxRanks))
                           : std::nullopt;
    return {};
  }

  Result<std::vector<Host>> take() {
    if (hosts_.empty()) {
      return error(Code::kInvalidArgument, "it names no host");
    }
    return std::move(hosts_);
  }

 private:
  std::vector<Host> hosts_;
  std::map<std::string, std::size_t> places_;
  int slots_ = 0;
};

// ---- Files

Result<std::string> read_whole(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::optional<std::string> text = read_to_end(file, kMostHostfileBytes);
  if (!text) {
    return errno_error("cannot read it");
  }
  if (text->size() > kMostHostfileBytes) {
    return error(Code::kInvalidArgument, "it is longer than ", kMostHostfileBytes >> 20, " MiB");
  }
  return std::move(*text);
}

// What Windows PowerShell writes.
Result<std::string> from_utf16(std::string bytes) {
  std::string text(bytes.size() * 2, '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) != -1) {
    iconv(converter, &from, &unread, &to, &room);
    iconv_close(converter);
  }
  if (unread != 0) {
    return error(Code::kInvalidArgument, "it cannot be read as UTF-16; save it as UTF-8");
  }
  text.resize(text.size() - room);
  return text;
}

}  // namespace

Result<std::vector<Host>> parse_host_list(std::string_view list) {
  HostTable table;
  for (const std::string& entry : split_at(list, ',')) {
    if (const std::vector<std::string_view> tokens = tokens_of(entry); !tokens.empty()) {
      WEFT_TRY(table.add(tokens));
    }
  }
  return table.take();
}

Result<std::vector<Host>> parse_hostfile(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  HostTable table;
  for (int number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(std::min<std::size_t>(text.size(), text.starts_with("\r\n") ? 2 : 1));
    // Files that were joined have one at each seam.
    line.remove_prefix(line.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
    const std::vector<std::string_view> tokens = tokens_of(line.substr(0, line.find('#')));
    if (const Status added = tokens.empty() ? Status() : table.add(tokens); !added.ok()) {
      return added.within(concat("line ", number));
    }
  }
  return table.take();
}

Result<std::vector<Host>> read_hostfile(const std::string& path) {
  Result<std::string> text = read_whole(path);
  if (text.ok() && (text->starts_with("\xff\xfe") || text->starts_with("\xfe\xff"))) {
    text = from_utf16(std::move(*text));
  }
  Result<std::vector<Host>> hosts = text.ok() ? parse_hostfile(*text) : text.status();
  return hosts.ok() ? std::move(hosts) : hosts.status().within("the hostfile " + quote(path));
}

bool is_this_machine(const Host& host) {
  static const std::string kName = host_name();
  return host.name == "localhost" || host.name == "127.0.0.1" || host.name == kName ||
         host.name == kName.substr(0, kName.find('.')) || host.name == own_name();
}

}  // namespace weft::launcher
