#include "host/settings/settings.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <numeric>

#include "host/base/join.h"
#include "host/base/split.h"

namespace weft {
namespace {

using Kind = SettingInfo::Kind;

constexpr std::array kSettings = std::to_array<SettingInfo>({
    {.name = "WEFT_TRANSPORT",
     .kind = Kind::kChoice,
     .field = &Settings::transport,
     .choices = "auto|ucx",
     .must_agree = true,
     .help = "ucx sends all traffic between ranks through UCX, also within a node."},
    {.name = "WEFT_RANKS_PER_NODE",
     .kind = Kind::kCount,
     .field = &Settings::ranks_per_node,
     .most = 1 << 24,
     .must_agree = true,
     .help = "Splits each machine into pretend nodes of this many ranks; 0 does not."},
    {.name = "WEFT_SERVICE_THREAD",
     .kind = Kind::kChoice,
     .field = &Settings::service_thread,
     .choices = "auto|on|off",
     .help = "Makes progress while the program computes; auto starts it with the first window or "
             "stream-ordered call."},
    {.name = "WEFT_TIMEOUT_S",
     .kind = Kind::kCount,
     .field = &Settings::timeout_s,
     .most = 1'000'000,
     .help = "A wait of so many seconds ends the job, and shows what each rank waits for; 0 is never."},
    {.name = "WEFT_SILENCE_S",
     .kind = Kind::kCount,
     .field = &Settings::silence_s,
     .most = 86'400,
     .help = "Seconds after which a node that answers no heartbeat is lost; 0 is never."},
    {.name = "WEFT_INTERFACE",
     .kind = Kind::kText,
     .text = &Settings::interface,
     .help = "The network interface for heartbeats and MPI's ports, in the form of NCCL_SOCKET_IFNAME."},
    {.name = "WEFT_NAMES_FOLDER",
     .kind = Kind::kText,
     .text = &Settings::names_folder,
     .help = "A folder through which separately launched jobs share the names that they publish."},
    {.name = "WEFT_JOIN",
     .kind = Kind::kText,
     .text = &Settings::join,
     .help = "The address of the 'weft join' server whose client this job is, as mpiexec's --join sets it."},
    {.name = "WEFT_JOIN_CLIENT",
     .kind = Kind::kCount,
     .field = &Settings::join_client,
     .most = 1023,
     .help = "This job's place among the clients, as --client sets it."},
    {.name = "WEFT_JOIN_KEY_FILE",
     .kind = Kind::kText,
     .text = &Settings::join_key_file,
     .help = "The file with the key that the server and its clients share, as --key-file sets it."},
    {.name = "WEFT_JOIN_PACKET_BYTES",
     .kind = Kind::kSize,
     .field = &Settings::join_packet_bytes,
     .least = 2 << 10,
     .most = 32 << 10,
     .help = "The largest payload that goes to another client before its receive."},
    {.name = "WEFT_JOIN_WINDOW_BYTES",
     .kind = Kind::kSize,
     .field = &Settings::join_window_bytes,
     .least = 128 << 10,
     .most = 1 << 30,
     .help = "How much of such payloads a rank may have on their way to one of another client."},
    {.name = "WEFT_JOIN_TAG_BOUND",
     .kind = Kind::kCount,
     .field = &Settings::join_tag_bound,
     .least = 32767,
     .most = INT32_MAX,
     .help = "MPI_TAG_UB in a joined job."},
    {.name = "WEFT_JOIN_SHORT_BYTES",
     .kind = Kind::kSize,
     .field = &Settings::join_short_bytes,
     .most = 1 << 30,
     .must_agree = true,
     .help = "The crossover between the short and the long collectives among clients."},
    {.name = "WEFT_JOIN_LINEAR_CLIENTS",
     .kind = Kind::kCount,
     .field = &Settings::join_linear_clients,
     .least = 1,
     .most = 1024,
     .must_agree = true,
     .help = "Collectives among up to so many clients are linear, and among more they take a tree."},
    {.name = "WEFT_UNEXPECTED_BYTES",
     .kind = Kind::kSize,
     .field = &Settings::unexpected_bytes,
     .most = std::int64_t{1} << 40,
     .help = "Memory for messages that come before their receive; beyond it, sends wait for their receives."},
    {.name = "WEFT_AM_CREDITS",
     .kind = Kind::kCount,
     .field = &Settings::am_credits,
     .least = 1,
     .most = 255,
     .must_agree = true,
     .help = "Active-message requests that a rank may have on their way to each other rank."},
    {.name = "WEFT_SHM_RINGS",
     .kind = Kind::kCount,
     .field = &Settings::shm_rings,
     .most = 256,
     .must_agree = true,
     .help = "Rings that a rank keeps for its first busy senders; the others share one inbox."},
    {.name = "WEFT_SHM_RING_BYTES",
     .kind = Kind::kPowerOfTwoSize,
     .field = &Settings::shm_ring_bytes,
     .least = 16 << 10,
     .most = 16 << 20,
     .must_agree = true,
     .help = "Payload space of a ring and of the inbox."},
    {.name = "WEFT_SHM_SINGLE_COPY",
     .kind = Kind::kChoice,
     .field = &Settings::shm_single_copy,
     .choices = "off|on",
     .help = "Reads large messages straight from the sender, where the system allows it."},
    {.name = "WEFT_SHM_TEAMS",
     .kind = Kind::kCount,
     .field = &Settings::shm_teams,
     .most = 1 << 16,
     .help = "Communicators of a rank that can have shared memory for collectives; the others use messages."},
    {.name = "WEFT_SHM_TEAM_BYTES",
     .kind = Kind::kSize,
     .field = &Settings::shm_team_bytes,
     .least = 4 << 10,
     .most = 1 << 30,
     .must_agree = true,
     .help = "Shared scratch of such a communicator for each rank, beside a page of flags."},
    {.name = "WEFT_COLL_ALGORITHM",
     .kind = Kind::kText,
     .text = &Settings::coll_algorithm,
     .must_agree = true,
     .help = "Forces algorithms where they fit, as in allreduce=ring,broadcast=chain."},
    {.name = "WEFT_COLL_CHECK",
     .kind = Kind::kChoice,
     .field = &Settings::coll_check,
     .choices = "off|on|strict",
     .must_agree = true,
     .help = "Whether ranks compare their collective calls; strict does so before any data moves, with a "
             "barrier."},
    {.name = "WEFT_COLL_LOG",
     .kind = Kind::kChoice,
     .field = &Settings::coll_log,
     .choices = "off|on",
     .help = "Has a team's first rank print the algorithm of each collective."},
    {.name = "WEFT_COLL_SEGMENT_BYTES",
     .kind = Kind::kPowerOfTwoSize,
     .field = &Settings::coll_segment_bytes,
     .least = 64,
     .most = 64 << 20,
     .must_agree = true,
     .help = "The unit of a collective's pipeline of messages; its scratch is at most four of these."},
    {.name = "WEFT_TUNING_FILE",
     .kind = Kind::kText,
     .text = &Settings::tuning_file,
     .must_agree = true,
     .help = "The file from 'weft tune' that picks the collectives' algorithms."},
    {.name = "WEFT_DETERMINISTIC",
     .kind = Kind::kChoice,
     .field = &Settings::deterministic,
     .choices = "off|on",
     .must_agree = true,
     .help = "on rules out NCCL and switch reduction, whose bits may differ from run to run."},
    {.name = "WEFT_UCX_RMA",
     .kind = Kind::kChoice,
     .field = &Settings::ucx_rma,
     .choices = "auto|on|off",
     .must_agree = true,
     .help = "Whether windows use UCX's RMA or active messages; auto takes RMA only over RDMA."},
    {.name = "WEFT_UCX_GPU",
     .kind = Kind::kChoice,
     .field = &Settings::ucx_gpu,
     .choices = "auto|on|off",
     .help = "Whether UCX gets GPU memory or Weft stages it; auto gives it only for GPUDirect RDMA."},
    {.name = "WEFT_GPU",
     .kind = Kind::kChoice,
     .field = &Settings::gpu,
     .choices = "off|on",
     .help = "off leaves the CUDA driver unopened and takes every buffer for host memory."},
    {.name = "WEFT_GPU_ALGORITHM",
     .kind = Kind::kChoice,
     .field = &Settings::gpu_algorithm,
     .choices = "auto|one-shot|two-shot|ring|switch",
     .must_agree = true,
     .help = "Forces the kernel of a GPU collective that is too large for packets, where it fits."},
    {.name = "WEFT_GPU_BLOCKS",
     .kind = Kind::kCount,
     .field = &Settings::gpu_blocks,
     .least = 1,
     .most = 128,
     .must_agree = true,
     .help = "The most thread blocks, and so multiprocessors, that the collectives on a GPU take together."},
    {.name = "WEFT_GPU_COPY_BYTES",
     .kind = Kind::kSize,
     .field = &Settings::gpu_copy_bytes,
     .least = 4 << 10,
     .most = 64 << 20,
     .help = "Size of a piece of GPU data that is staged, in pinned memory or on the GPU."},
    {.name = "WEFT_GPU_DIRECT",
     .kind = Kind::kChoice,
     .field = &Settings::gpu_direct,
     .choices = "off|on",
     .must_agree = true,
     .help = "off sends all of a kernel's accesses to other ranks through the proxy, also where it could map "
             "them."},
    {.name = "WEFT_GPU_EAGER_BYTES",
     .kind = Kind::kSize,
     .field = &Settings::gpu_eager_bytes,
     .most = 32 << 10,
     .help = "Messages from a GPU up to this size go through the host within a node too, and so never wait "
             "for their receive."},
    {.name = "WEFT_GPU_MAPPED_BYTES",
     .kind = Kind::kSize,
     .field = &Settings::gpu_mapped_bytes,
     .most = std::int64_t{1} << 50,
     .help =
         "The most of its neighbours' GPU memory that a rank keeps mapped; 0 is a quarter of its own GPU's."},
    {.name = "WEFT_GPU_ONE_SHOT_BYTES",
     .kind = Kind::kSize,
     .field = &Settings::gpu_one_shot_bytes,
     .most = 1 << 30,
     .must_agree = true,
     .help = "The largest GPU allreduce, reduce or broadcast that three or more ranks run in one shot."},
    {.name = "WEFT_GPU_ORDER_GRAPHS",
     .kind = Kind::kChoice,
     .field = &Settings::gpu_order_graphs,
     .choices = "off|on",
     .help = "off adds no event nodes to graphs; the program must then order their collectives with others."},
    {.name = "WEFT_GPU_PACKET_BYTES",
     .kind = Kind::kSize,
     .field = &Settings::gpu_packet_bytes,
     .most = 1 << 20,
     .must_agree = true,
     .help = "The most that a GPU collective sends to a rank as packets, at up to 8K for each block."},
    {.name = "WEFT_GPU_PROXY_POLL_US",
     .kind = Kind::kCount,
     .field = &Settings::gpu_proxy_poll_us,
     .most = 100000,
     .help = "The longest sleep of an idle proxy, in microseconds; 0 takes a core."},
    {.name = "WEFT_GPU_PROXY_QUEUE_BYTES",
     .kind = Kind::kPowerOfTwoSize,
     .field = &Settings::gpu_proxy_queue_bytes,
     .least = 2 << 10,
     .most = 256 << 20,
     .help = "Payload space of a team's queue from its kernels, and of that to them; 256 bytes for each "
             "request."},
    {.name = "WEFT_GPU_PROXY_RDMA_BYTES",
     .kind = Kind::kSize,
     .field = &Settings::gpu_proxy_rdma_bytes,
     .least = 1,
     .most = 1 << 30,
     .help = "From this size up, a kernel's put or get goes by RDMA where there is any, and not through the "
             "queue."},
    {.name = "WEFT_GPU_PROXY_SPIN_US",
     .kind = Kind::kCount,
     .field = &Settings::gpu_proxy_spin_us,
     .most = 10000000,
     .help = "How long the proxy polls without sleeping after its last work, in microseconds."},
    {.name = "WEFT_GPU_ROUND_BYTES",
     .kind = Kind::kPowerOfTwoSize,
     .field = &Settings::gpu_round_bytes,
     .least = 32 << 10,
     .most = 1 << 30,
     .must_agree = true,
     .help = "The most that one round of a larger GPU collective takes; its scratch holds 4 times this."},
    {.name = "WEFT_GPU_SHARED_SPIN",
     .kind = Kind::kChoice,
     .field = &Settings::gpu_shared_spin,
     .choices = "off|on",
     .must_agree = true,
     .help = "on runs a blocking collective in one launch even if ranks share a GPU, where kernels spin."},
    {.name = "WEFT_GPU_STREAM_OPERATIONS",
     .kind = Kind::kCount,
     .field = &Settings::gpu_stream_operations,
     .least = 1,
     .most = 1 << 16,
     .help = "Stream-ordered calls that can be queued on a GPU or held by its graphs; each pins 1 KiB."},
    {.name = "WEFT_GPU_STREAM_POLL_US",
     .kind = Kind::kCount,
     .field = &Settings::gpu_stream_poll_us,
     .most = 100000,
     .help = "The longest sleep, in microseconds, while a stream-ordered call may start; 0 takes a core."},
    {.name = "WEFT_GPU_TEAMS",
     .kind = Kind::kCount,
     .field = &Settings::gpu_teams,
     .most = 1 << 16,
     .help = "Communicators of a rank that can have scratch on a GPU; the others go through the host."},
    {.name = "WEFT_NCCL",
     .kind = Kind::kText,
     .text = &Settings::nccl,
     .help =
         "The path of the NCCL library for stream-ordered collectives, or off; unset, Weft looks for one."},
    {.name = "WEFT_NCCL_TIMEOUT_S",
     .kind = Kind::kCount,
     .field = &Settings::nccl_timeout_s,
     .least = 0,
     .most = 1'000'000,
     .help =
         "Seconds after which a call of Weft's own libnccl.so.2 fails and names who is missing; 0 is never."},
    {.name = "WEFT_COUNTERS",
     .kind = Kind::kChoice,
     .field = &Settings::counters,
     .choices = "off|on",
     .help = "Counts operations by peer and protocol, and prints the table when the rank finalizes."},
    {.name = "WEFT_TRACE",
     .kind = Kind::kText,
     .text = &Settings::trace,
     .must_agree = true,
     .help = "The file to which rank 0 writes a trace of all ranks. In the others it need only be set."},
    {.name = "WEFT_TRACE_EVENTS",
     .kind = Kind::kCount,
     .field = &Settings::trace_events,
     .least = 1,
     .most = 1'000'000'000,
     .help = "Events that a rank keeps for the trace, at 48 bytes each; later ones are only counted."},
    {.name = "WEFT_MEMORY_ALLOC_KINDS",
     .kind = Kind::kText,
     .help = "The memory kinds that the job asks MPI for, as mpiexec's -memory-alloc-kinds sets it."},
    {.name = "WEFT_CC", .kind = Kind::kText, .help = "The compiler that mpicc runs."},
    {.name = "WEFT_CXX", .kind = Kind::kText, .help = "The compiler that mpicxx runs."},
    {.name = "WEFT_FC", .kind = Kind::kText, .help = "The compiler that mpifort runs."},
});

constexpr std::string_view kSizeSuffixes = "KMG";

std::vector<std::string> choices_of(const SettingInfo& setting) {
  return split_at(setting.choices, '|');
}

std::string with_case(std::string_view text, int (*convert)(int)) {
  std::string converted(text);
  for (char& character : converted) {
    character = static_cast<char>(convert(static_cast<unsigned char>(character)));
  }
  return converted;
}

std::string format_size(std::int64_t size) {
  std::size_t steps = 0;
  while (size != 0 && size % 1024 == 0 && steps < kSizeSuffixes.size()) {
    size /= 1024;
    ++steps;
  }
  return concat(size, steps == 0 ? "" : kSizeSuffixes.substr(steps - 1, 1));
}

std::optional<std::int64_t> parse_value(const SettingInfo& setting, std::string_view text) {
  if (setting.kind == Kind::kChoice) {
    const std::vector<std::string> choices = choices_of(setting);
    std::string word = with_case(text, tolower);
    if (setting.choices == "off|on" && (word == "0" || word == "1")) {
      word = word == "0" ? "off" : "on";
    }
    const auto found = std::find(choices.begin(), choices.end(), word);
    return found == choices.end() ? std::nullopt : std::optional(found - choices.begin());
  }
  const std::optional<std::int64_t> value =
      setting.kind == Kind::kCount ? parse_integer(text) : parse_size(text);
  if (!value || *value < setting.least || *value > setting.most ||
      (setting.kind == Kind::kPowerOfTwoSize && !std::has_single_bit(static_cast<std::uint64_t>(*value)))) {
    return std::nullopt;
  }
  return value;
}

std::size_t edit_distance(std::string_view first, std::string_view second) {
  std::vector<std::size_t> row(second.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char character : first) {
    std::size_t diagonal = row[0]++;
    for (std::size_t column = 1; column < row.size(); ++column) {
      const std::size_t replaced = diagonal + (character == second[column - 1] ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

std::string unknown_name_warning(std::string_view name) {
  constexpr std::size_t kMostTypos = 4;
  const std::string upper = with_case(name, toupper);
  const auto distance = [&](const SettingInfo& setting) { return edit_distance(upper, setting.name); };
  const SettingInfo& nearest = *std::min_element(
      kSettings.begin(), kSettings.end(),
      [&](const SettingInfo& left, const SettingInfo& right) { return distance(left) < distance(right); });
  return concat(quote(name), " is not a setting and is ignored; ",
                distance(nearest) <= kMostTypos ? concat("did you mean ", nearest.name, "?")
                                                : "'weft info' lists them");
}

// A text may hold spaces, so ranks agree only on whether there is one.
std::string agreed_value(const SettingInfo& setting, const Settings& settings) {
  if (setting.text == nullptr) {
    return setting.value_in(settings);
  }
  return (settings.*setting.text).empty() ? "(unset)" : "(set)";
}

}  // namespace

std::optional<std::int64_t> parse_size(std::string_view text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::optional<std::int64_t> number = parse_integer(text.substr(0, digits));
  const std::string unit = with_case(text.substr(digits), toupper);
  if (!number || unit.empty() || unit == "B") {
    return number;
  }
  const std::size_t step = kSizeSuffixes.find(unit.front());
  const std::string rest = unit.substr(1);
  if (step == std::string_view::npos || (!rest.empty() && rest != "B" && rest != "IB") ||
      *number >> 32 != 0) {
    return std::nullopt;
  }
  return *number << (10 * (step + 1));
}

std::string SettingInfo::value_in(const Settings& settings) const {
  switch (kind) {
    case Kind::kChoice:
      return choices_of(*this)[static_cast<std::size_t>(settings.*field)];
    case Kind::kCount:
      return concat(settings.*field);
    case Kind::kSize:
    case Kind::kPowerOfTwoSize:
      return format_size(settings.*field);
    case Kind::kText:
      break;
  }
  return "";
}

std::string SettingInfo::allowed_values() const {
  switch (kind) {
    case Kind::kChoice:
      return join(choices_of(*this), " or ");
    case Kind::kCount:
      return concat(least, " to ", most);
    case Kind::kSize:
      return concat(format_size(least), " to ", format_size(most));
    case Kind::kPowerOfTwoSize:
      return concat("a power of two from ", format_size(least), " to ", format_size(most));
    case Kind::kText:
      break;
  }
  return "text";
}

std::span<const SettingInfo> all_settings() {
  return kSettings;
}

Result<Settings> read_settings(const char* const* environment, std::vector<std::string>& warnings) {
  Settings settings;
  for (; *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    const std::size_t equals = entry.find('=');
    if (!entry.starts_with("WEFT_") || equals == std::string_view::npos) {
      continue;
    }
    const std::string_view name = entry.substr(0, equals);
    const std::string_view text = entry.substr(equals + 1);
    const auto* setting = std::find_if(kSettings.begin(), kSettings.end(),
                                       [&](const SettingInfo& candidate) { return candidate.name == name; });
    if (setting == kSettings.end()) {
      warnings.push_back(unknown_name_warning(name));
    } else if (setting->text != nullptr) {
      settings.*setting->text = text;
    } else if (setting->kind != Kind::kText && !text.empty()) {
      const std::optional<std::int64_t> value = parse_value(*setting, text);
      if (!value) {
        return error(Code::kInvalidArgument, name, " is ", quote(text), ", but must be ",
                     setting->allowed_values());
      }
      settings.*setting->field = *value;
    }
  }
  return settings;
}

std::string agreed_settings(const Settings& settings) {
  std::string words;
  for (const SettingInfo& setting : kSettings) {
    if (setting.must_agree) {
      words += concat(words.empty() ? "" : " ", setting.name, '=', agreed_value(setting, settings));
    }
  }
  return concat(words, " hash(WEFT_TUNING_FILE,WEFT_COLL_ALGORITHM)=", settings.tuning_digest);
}

}  // namespace weft
