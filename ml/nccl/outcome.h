#pragma once

#include "coll/nccl/abi.h"
#include "host/base/function_ref.h"
#include "host/base/status.h"

namespace weft::ml::nccl {

using coll::nccl::Config;
using coll::nccl::Handle;
using coll::nccl::Op;
using coll::nccl::Outcome;
using coll::nccl::Type;
using coll::nccl::UniqueId;

// A failure becomes the last error, and goes to standard error unless it repeats that.
Outcome outcome_of(std::string_view function, const Status& status);

// The body of an entry point. No exception leaves it.
Outcome entry(std::string_view function, FunctionRef<Status()> body) noexcept;

Status check_not_null(const void* pointer, std::string_view name);

}  // namespace weft::ml::nccl
