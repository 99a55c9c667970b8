// It compiles only if Weft's declarations agree with libpmix's header.

#include <pmix.h>

#include <string_view>

#include "host/bootstrap/pmix_abi.h"

using namespace weft::pmix;

static_assert(sizeof(Outcome) == sizeof(pmix_status_t) && PMIX_SUCCESS == 0);
static_assert(kWholeJob == (PMIX_RANK_WILDCARD));
static_assert(kGlobalScope == PMIX_GLOBAL && sizeof(kGlobalScope) == sizeof(pmix_scope_t));
static_assert(std::string_view(kJobSize) == PMIX_JOB_SIZE);
static_assert(std::string_view(kProgramNumber) == PMIX_APPNUM);
static_assert(std::string_view(kHostName) == PMIX_HOSTNAME);
static_assert(Value::kText == PMIX_STRING && Value::kInt == PMIX_INT);
static_assert(sizeof(Process) == sizeof(pmix_proc_t) &&
              offsetof(Process, rank) == offsetof(pmix_proc_t, rank));
static_assert(sizeof(Value) == sizeof(pmix_value_t) && sizeof(Value::type) == sizeof(pmix_data_type_t));
static_assert(Value::kNumber == PMIX_UINT32 && Value::kBytes == PMIX_BYTE_OBJECT);
static_assert(offsetof(Value, bytes.size) == offsetof(pmix_value_t, data.bo.size));
