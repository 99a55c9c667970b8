#include "host/proxy/reports.h"

#include "host/proxy/stamps.h"

namespace weft::proxy {
namespace {

using Call = abi::Report::Call;
using Cause = abi::Report::Cause;

std::string_view words_for(abi::Compare compare) {
  switch (compare) {
    case abi::Compare::kEqual:
      return "";
    case abi::Compare::kNotEqual:
      return "other than ";
    case abi::Compare::kAtLeast:
      return "at least ";
    case abi::Compare::kGreater:
      return "greater than ";
    case abi::Compare::kAtMost:
      return "at most ";
    default:
      return "less than ";
  }
}

bool is_collective(Call call) {
  return call == Call::kBarrier || call == Call::kBroadcast || call == Call::kAllreduce;
}

std::string noun_for(const abi::Report& report) {
  const auto with_rank = [&](const char* noun, const char* preposition) {
    return report.rank < 0 && report.cause != Cause::kNoSuchRank
               ? std::string(noun)
               : concat(noun, preposition, "rank ", report.rank);
  };
  switch (report.call) {
    case Call::kPut:
      return with_rank("a put", " to ");
    case Call::kGet:
      return with_rank("a get", " from ");
    case Call::kAtomic:
      return with_rank("an atomic", " at ");
    case Call::kSignal:
      return with_rank("a signal", " to ");
    case Call::kMessage:
      return with_rank("a message", " to ");
    case Call::kFence:
      return "a fence";
    case Call::kQuiet:
      return "a quiet";
    case Call::kBarrier:
      return "a barrier";
    case Call::kBroadcast:
      return "a broadcast";
    case Call::kAllreduce:
      return "an allreduce";
    default:
      return "a wait";
  }
}

std::string name_signals(const abi::Report& report) {
  return report.count <= 1 ? concat("signal ", report.index)
                           : concat("signals ", report.index, "..", report.index + report.count - 1);
}

std::string describe_wait(const abi::Report& report) {
  const auto number = [&](abi::u64 bits) {
    return report.is_signed ? concat(static_cast<std::int64_t>(bits)) : concat(bits);
  };
  const std::string condition = concat(" to be ", words_for(report.compare), number(report.expected));
  if (report.call == Call::kWaitForSignals) {
    return concat("waited for ", name_signals(report), condition,
                  report.count <= 1 ? ", but it was " : ", but one was ", number(report.actual));
  }
  if (report.call == Call::kWaitForElement) {
    return concat("waited for the element at byte ", report.index, " of window ", report.window, condition,
                  ", but it was ", number(report.actual));
  }
  if (is_collective(report.call) && report.rank >= 0) {
    return concat("waited for rank ", report.rank, " in ", noun_for(report));
  }
  return concat("waited in ", noun_for(report));
}

// What the thread did, and what was wrong with it.
Status describe_fault(const abi::Report& report) {
  const std::string call = concat("made ", noun_for(report), ": ");
  switch (report.cause) {
    case Cause::kTimeLimit:
      return error(Code::kAborted, describe_wait(report), ": its time limit has passed");
    case Cause::kDeserted:
      return error(
          Code::kPeerFinalized, describe_wait(report),
          report.rank < 0 ? ": all other ranks have left the team" : ": that rank has left the team");
    case Cause::kOutOfBounds:
      return error(Code::kOutOfRange, call, report.count, " bytes at offset ", report.index,
                   " lie outside the region of ", report.limit, " bytes in window ", report.window,
                   report.limit == 0 ? "; it is empty, or the window has been freed" : "");
    case Cause::kMisaligned:
      return error(Code::kInvalidArgument, call, "the element of ", report.count, " bytes at offset ",
                   report.index, " of window ", report.window, " is not aligned");
    case Cause::kNoSuchRank:
      return error(Code::kInvalidArgument, call, "there is no rank ", report.rank, " in a team of ",
                   report.limit);
    case Cause::kNoSuchSignal:
      return error(Code::kInvalidArgument, call, "it names ", name_signals(report), ", but the team has ",
                   report.limit, report.limit == 1 ? " signal" : " signals");
    case Cause::kMessageTooLarge:
      return error(Code::kInvalidArgument, call, report.count, " bytes are over the limit of ", report.limit,
                   " bytes");
    case Cause::kMismatch:
      return error(Code::kMismatch, "made ", describe_stamp(report.expected), ", but rank ", report.rank,
                   " made ", describe_stamp(report.actual));
    case Cause::kBadOperator:
      return error(Code::kInvalidArgument, "made ", describe_stamp(report.expected),
                   ": that type has no such operator");
    case Cause::kOverlap:
      return error(Code::kMisuse, call, "another group of this rank is in a collective; only one may call");
    default:
      return error(Code::kAborted, describe_wait(report));
  }
}

Status describe(const abi::Report& report, int rank) {
  // Such a kernel knows the places of the first fields only.
  if (report.cause == Cause::kWrongVersion) {
    return error(Code::kMismatch, "a kernel of rank ", rank,
                 " was compiled with other headers of Weft than this library's, whose handles have version ",
                 abi::kVersion);
  }
  const Status fault = describe_fault(report);
  return error(fault.code(), "thread ", report.thread, " of block ", report.block, " in a kernel of rank ",
               rank, " ", fault.message());
}

}  // namespace

Status failure_of_report(const abi::Report& report, int rank, const Status& earlier) {
  Status own = describe(report, rank);
  if (earlier.ok()) {
    return own;
  }
  return report.cause == Cause::kAborted
             ? earlier.within(own.message())
             : error(own.code(), own.message(), "; before that, ", earlier.message());
}

}  // namespace weft::proxy
