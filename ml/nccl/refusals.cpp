// The entry points of what Weft does not support. They exist because one missing symbol stops a program from
// loading. Most look at no argument, and so declare none.

#include "ml/nccl/outcome.h"

namespace weft::ml::nccl {
namespace {

constexpr const char* kDeviceApi = "NCCL's device API";
constexpr const char* kOneSided = "NCCL's one-sided calls";
constexpr const char* kNewRanks = "changing a communicator's ranks; abort it, and make a new one";
constexpr const char* kMemory = "suspending a communicator, or counting its memory";
constexpr const char* kParameters = "NCCL's parameters";

Outcome refuse(const char* function, const char* feature) {
  return entry(function, [&] { return error(Code::kUnsupported, "Weft does not support ", feature); });
}

// For a function with no result code.
template <class T>
T refuse_with(T answer, const char* function) {
  refuse(function, kDeviceApi);
  return answer;
}

struct DeviceTeam {
  int size;
  int rank;
  int stride;
};
constexpr DeviceTeam kNoTeam{0, -1, 0};

// The front of ncclEncryptionConfig_t.
struct Encryption {
  std::size_t size_bytes;
  unsigned magic;
  unsigned version;
  int mode;
};

}  // namespace

extern "C" {

// clang-format off
Outcome ncclDevCommCreate() { return refuse(__func__, kDeviceApi); }
Outcome ncclDevCommDestroy() { return refuse(__func__, kDeviceApi); }
Outcome ncclGetCftDeviceLeInfo() { return refuse(__func__, kDeviceApi); }
Outcome ncclGetLsaDevicePointer() { return refuse(__func__, kDeviceApi); }
Outcome ncclGetLsaMultimemDevicePointer() { return refuse(__func__, kDeviceApi); }
Outcome ncclGetMultimemDeviceLeInfo() { return refuse(__func__, kDeviceApi); }
Outcome ncclGetMultimemDevicePointer() { return refuse(__func__, kDeviceApi); }
Outcome ncclGetPeerDeviceLeInfo() { return refuse(__func__, kDeviceApi); }
Outcome ncclGetPeerDevicePointer() { return refuse(__func__, kDeviceApi); }
Outcome ncclGinBarrierCreateRequirement() { return refuse(__func__, kDeviceApi); }
Outcome ncclGinInboxA2ACreateRequirement() { return refuse(__func__, kDeviceApi); }
Outcome ncclGinOutboxCreateRequirement() { return refuse(__func__, kDeviceApi); }
Outcome ncclLLA2ACreateRequirement() { return refuse(__func__, kDeviceApi); }
Outcome ncclLsaBarrierCreateRequirement() { return refuse(__func__, kDeviceApi); }

Outcome ncclPutSignal() { return refuse(__func__, kOneSided); }
Outcome ncclSignal() { return refuse(__func__, kOneSided); }
Outcome ncclWaitSignal() { return refuse(__func__, kOneSided); }

Outcome ncclCommGetUniqueId() { return refuse(__func__, kNewRanks); }
Outcome ncclCommGrow() { return refuse(__func__, kNewRanks); }
Outcome ncclCommRevoke() { return refuse(__func__, kNewRanks); }
Outcome ncclCommShrink() { return refuse(__func__, kNewRanks); }

Outcome ncclCommMemStats() { return refuse(__func__, kMemory); }
Outcome ncclCommResume() { return refuse(__func__, kMemory); }
Outcome ncclCommSuspend() { return refuse(__func__, kMemory); }

Outcome ncclParamBind() { return refuse(__func__, kParameters); }
Outcome ncclParamGet() { return refuse(__func__, kParameters); }
Outcome ncclParamGetAllParameterKeys() { return refuse(__func__, kParameters); }
Outcome ncclParamGetI8() { return refuse(__func__, kParameters); }
Outcome ncclParamGetI16() { return refuse(__func__, kParameters); }
Outcome ncclParamGetI32() { return refuse(__func__, kParameters); }
Outcome ncclParamGetI64() { return refuse(__func__, kParameters); }
Outcome ncclParamGetParameter() { return refuse(__func__, kParameters); }
Outcome ncclParamGetStr() { return refuse(__func__, kParameters); }
Outcome ncclParamGetU8() { return refuse(__func__, kParameters); }
Outcome ncclParamGetU16() { return refuse(__func__, kParameters); }
Outcome ncclParamGetU32() { return refuse(__func__, kParameters); }
Outcome ncclParamGetU64() { return refuse(__func__, kParameters); }
void ncclParamDumpAll() { refuse(__func__, kParameters); }

DeviceTeam ncclTeamCft() { return refuse_with(kNoTeam, __func__); }
DeviceTeam ncclTeamCftMultimem() { return refuse_with(kNoTeam, __func__); }
DeviceTeam ncclTeamLsa() { return refuse_with(kNoTeam, __func__); }
DeviceTeam ncclTeamRail() { return refuse_with(kNoTeam, __func__); }
DeviceTeam ncclTeamWorld() { return refuse_with(kNoTeam, __func__); }
int ncclTeamRankToLsa() { return refuse_with(-1, __func__); }
int ncclTeamRankToWorld() { return refuse_with(-1, __func__); }
int ncclLLA2ACalcSlots() { return refuse_with(-1, __func__); }

// There are no settings for logging that these could read again.
void ncclResetDebugInit() {}
void ncclResetDebugInitInternal() {}
// clang-format on

Outcome ncclSetEncryption(const Encryption* config) {
  return config == nullptr || config->mode == 0 ? Outcome::kSuccess : refuse(__func__, "encryption");
}

}  // extern "C"

}  // namespace weft::ml::nccl
