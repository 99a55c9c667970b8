#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/base/status.h"

namespace weft {

// The values of the WEFT_* variables. The table in settings.cpp names and explains them.
struct Settings {
  enum Transport : std::int64_t { kAutomatic, kUcxOnly };
  enum ServiceThread : std::int64_t { kServiceOnDemand, kServiceOn, kServiceOff };
  enum UcxRma : std::int64_t { kRmaAuto, kRmaOn, kRmaOff };
  enum UcxGpu : std::int64_t { kUcxGpuAuto, kUcxGpuOn, kUcxGpuOff };
  enum CollCheck : std::int64_t { kCheckOff, kCheckOn, kCheckStrict };

  std::int64_t transport = kAutomatic;
  std::int64_t ranks_per_node = 0;
  std::int64_t service_thread = kServiceOnDemand;
  std::int64_t timeout_s = 0;
  std::int64_t silence_s = 30;
  std::string interface;
  std::string names_folder;
  std::string join;
  std::int64_t join_client = 0;
  std::string join_key_file;
  std::int64_t join_packet_bytes = 32 << 10;
  std::int64_t join_window_bytes = 1 << 20;
  std::int64_t join_tag_bound = INT32_MAX;
  std::int64_t join_short_bytes = 1024;
  std::int64_t join_linear_clients = 4;
  std::int64_t unexpected_bytes = 256 << 20;
  std::int64_t am_credits = 128;
  std::int64_t shm_rings = 16;
  std::int64_t shm_ring_bytes = 256 << 10;
  std::int64_t shm_single_copy = 1;
  std::int64_t shm_spool_bytes = 8 << 20;
  std::int64_t shm_teams = 64;
  std::int64_t shm_team_bytes = 512 << 10;
  std::string coll_algorithm;
  std::int64_t coll_check = kCheckOn;
  std::int64_t coll_log = 0;
  std::int64_t coll_segment_bytes = 512 << 10;
  std::string tuning_file;
  std::uint64_t tuning_digest = 0;  // of what those two texts choose; whoever loads them sets it
  std::int64_t deterministic = 0;
  std::int64_t ucx_rma = kRmaAuto;
  std::int64_t ucx_gpu = kUcxGpuAuto;
  std::int64_t gpu = 1;
  std::int64_t gpu_algorithm = 0;
  std::int64_t gpu_blocks = 64;
  std::int64_t gpu_engines = 1;  // so many engines' kernels must fit on a GPU at once; no variable sets it
  std::int64_t gpu_copy_bytes = 1 << 20;
  std::int64_t gpu_direct = 1;
  std::int64_t gpu_eager_bytes = 0;
  std::int64_t gpu_mapped_bytes = 0;
  std::int64_t gpu_one_shot_bytes = 256 << 10;
  std::int64_t gpu_order_graphs = 1;
  std::int64_t gpu_packet_bytes = 32 << 10;
  std::int64_t gpu_proxy_poll_us = 200;
  std::int64_t gpu_proxy_queue_bytes = 4 << 20;
  std::int64_t gpu_proxy_rdma_bytes = 64 << 10;
  std::int64_t gpu_proxy_spin_us = 1000;
  std::int64_t gpu_round_bytes = 8 << 20;
  std::int64_t gpu_shared_spin = 0;
  std::int64_t gpu_stream_operations = 1024;
  std::int64_t gpu_stream_poll_us = 20;
  std::int64_t gpu_teams = 16;
  std::string nccl;
  std::int64_t nccl_timeout_s = 0;
  std::int64_t counters = 0;
  std::string trace;
  std::int64_t trace_events = 1'000'000;
};

struct SettingInfo {
  enum class Kind { kChoice, kCount, kSize, kPowerOfTwoSize, kText };

  std::string_view name;
  Kind kind;
  std::int64_t Settings::*field;          // null for text
  std::string Settings::*text = nullptr;  // null for text that a tool reads for itself
  std::int64_t least = 0;
  std::int64_t most = 0;
  std::string_view choices;  // such as "off|on"; the field holds the index
  bool must_agree = false;
  std::string_view help;

  std::string value_in(const Settings& settings) const;
  std::string allowed_values() const;
};

std::span<const SettingInfo> all_settings();

// Such as 4096, 4k, 4KB or 4KiB.
std::optional<std::int64_t> parse_size(std::string_view text);

// `environment` holds NAME=value entries and ends with null. A bad value is an error; an unknown WEFT_* name
// is added to `warnings`.
Result<Settings> read_settings(const char* const* environment, std::vector<std::string>& warnings);

// Whether ranks of one machine may be taken for ranks of several.
inline bool has_pretend_nodes(const Settings& settings) {
  return settings.transport == Settings::kUcxOnly || settings.ranks_per_node != 0;
}

// The settings that must be the same in all ranks, as "NAME=value" words.
std::string agreed_settings(const Settings& settings);

}  // namespace weft
