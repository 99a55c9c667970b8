#include "mpi_shim/rules/recovery.h"

#include <algorithm>

#include "coll/audit/audit.h"
#include "coll/consensus.h"
#include "host/watch/watch.h"
#include "mpi_shim/rules/groups.h"
#include "mpi_shim/rules/request_table.h"

namespace weft::mpi {
namespace {

void catch_up() {
  process().lane().progress_politely();
  process().lane().look_around();
}

void note_failed(Communicator& comm, Peer peer) {
  if (std::ranges::count(comm.failed, peer) == 0) {
    comm.failed.push_back(peer);
  }
}

// With all deaths that this process has heard of.
Communicator& up_to_date(CommHandle comm) {
  communicator(comm);
  catch_up();
  Communicator& found = communicator(comm);
  for (const Peer member : found.whole().group()->members()) {
    if (!process().lane().peers().death(member).ok()) {
      note_failed(found, member);
    }
  }
  return found;
}

// The deaths so far are no longer failures of the job.
void declare_recovery() {
  process().instance->bootstrap().launcher().declare(Bootstrap::Resilience::kHasRecovered);
  process().children.forgive();
}

GroupHandle first_failed(const Communicator& comm, std::size_t count) {
  const std::span<const Peer> members = std::span(comm.failed).first(count);
  return make_group(std::make_shared<const Group>(std::vector(members.begin(), members.end())), comm.session);
}

// In an inter-communicator, which of the two groups this process is in.
std::size_t own_side(const Communicator& comm) {
  return comm.is_inter() && !comm.bridge->is_first() ? 1 : 0;
}

coll::Ballot vote_on(const Communicator& comm, int flag) {
  coll::Ballot vote;
  vote.flags[own_side(comm)] = flag;
  for (std::size_t index = 0; index < comm.failed.size(); ++index) {
    const int rank = comm.whole().group()->rank_of(comm.failed[index]).value();
    vote.dead.insert(rank);
    if (index < comm.acknowledged) {
      vote.acknowledged.insert(rank);
    }
  }
  return vote;
}

// An agreement on a communicator, which its request or its call keeps alive.
class Agreeing : public Activity {
 public:
  Agreeing(Communicator& comm, int flag)
      : comm_(comm),
        key_(comm.whole().ledger()->next_agreement()),
        round_(process().instance->consensus(), comm.whole().group(), key_, vote_on(comm, flag)) {}

  Request* pending() override { return unless_done(round_); }
  Status outcome() const override { return round_.status(); }
  void cancel() override { refuse(); }
  std::optional<Error> let_go() override { refuse(); }

 protected:
  // It is all that the members know in common.
  const coll::Ballot& take_decision() {
    check(round_.status());
    for (const int rank : round_.decision().dead) {
      note_failed(comm_, (*comm_.whole().group())[rank]);
    }
    return round_.decision();
  }
  Communicator& comm() const { return comm_; }
  std::uint64_t key() const { return key_; }

 private:
  [[noreturn]] static void refuse() {
    reject(ErrorClass::kRequest, "request belongs to an agreement, and can only be completed");
  }

  Communicator& comm_;
  std::uint64_t key_;
  coll::Consensus::Round round_;
};

class FlagAgreement final : public Agreeing {
 public:
  FlagAgreement(Communicator& comm, int& flag) : Agreeing(comm, flag), flag_(flag) {}

  void conclude(Receipt& /*status*/, bool /*is_last*/) override {
    const coll::Ballot& decision = take_decision();
    flag_ = decision.flags[comm().is_inter() ? 1 - own_side(comm()) : 0];
    for (const int rank : decision.dead) {
      if (!decision.acknowledged.contains(rank)) {
        const std::string name = process().lane().peers().name((*comm().whole().group())[rank]);
        reject(ErrorClass::kProcFailed, name, " has died, and not all ranks have acknowledged that");
      }
    }
  }

 private:
  int& flag_;
};

// The new communicator's handle is there from the start, but stands for nothing until the end.
class Shrinking final : public Agreeing {
 public:
  Shrinking(Communicator& comm, CommHandle made) : Agreeing(comm, -1), made_(made) {}

  void conclude(Receipt& /*status*/, bool /*is_last*/) override {
    if (std::exchange(has_concluded_, true)) {
      return;
    }
    const coll::Ballot& decision = take_decision();
    const coll::Team& whole = comm().whole();
    std::vector<int> living;
    for (int rank = 0; rank < whole.size(); ++rank) {
      if (!decision.dead.contains(rank)) {
        living.push_back(rank);
      }
    }
    if (decision.dead.contains(whole.rank())) {
      reject(ErrorClass::kProcFailed, "the other ranks take this one for dead");
    }
    auto team = std::make_unique<coll::Team>(
        whole.resources(), std::make_shared<const Group>(whole.group()->subset(living)), ContextId{key()});
    process().communicators[made_] = comm().is_inter()
                                         ? make_communicator(bridge_of(std::move(team), living), comm())
                                         : make_communicator(std::move(team), comm());
    process().message_leads.clear();
    if (!decision.dead.empty()) {
      declare_recovery();
    }
  }

 private:
  std::unique_ptr<coll::Bridge> bridge_of(std::unique_ptr<coll::Team> team,
                                          const std::vector<int>& living) const {
    const int border = comm().bridge->is_first() ? comm().team->size() : comm().channel().size();
    const auto first_size = static_cast<int>(std::ranges::lower_bound(living, border) - living.begin());
    if (first_size == 0 || first_size == team->size()) {
      reject(ErrorClass::kProcFailed, "all ranks of the remote group have died");
    }
    return std::make_unique<coll::Bridge>(std::move(team), first_size);
  }

  CommHandle made_;
  bool has_concluded_ = false;
};

void run_to_end(Activity& activity) {
  while (Request* pending = activity.pending()) {
    block_on(*pending);
  }
  Receipt unused;
  activity.conclude(unused, true);
}

// Until it is replaced it is a communicator of this process alone, so that no call on it can go astray.
CommHandle add_placeholder(const Communicator& parent) {
  return add_communicator(process().instance->self().duplicate(), parent);
}

}  // namespace

void note_errors_are_handled(CommHandle comm) {
  const Communicator& found = communicator(comm);
  if (!found.errhandler.ends_job() && found.whole().size() > 1 &&
      !std::exchange(process().handles_errors, true)) {
    process().instance->bootstrap().launcher().declare(Bootstrap::Resilience::kHandlesErrors);
  }
}

// The sentinel gives the news back to this process too.
void comm_revoke(CommHandle comm) {
  const std::uint64_t key = communicator(comm).whole().ledger()->key();
  process().instance->watch().sentinel()->announce({watch::Notice::Kind::kRevoked, key});
  process().lane().look_around();
}

void comm_is_revoked(CommHandle comm, Integer& flag) {
  flag = up_to_date(comm).whole().ledger()->failure().code() == Code::kRevoked ? 1 : 0;
}

void comm_get_failed(CommHandle comm, GroupHandle& failedgrp) {
  const Communicator& found = up_to_date(comm);
  failedgrp = first_failed(found, found.failed.size());
}

void comm_ack_failed(CommHandle comm, Integer num_to_ack, Integer& num_acked) {
  check_not_negative(num_to_ack, "num_to_ack");
  Communicator& found = up_to_date(comm);
  if (const std::size_t count = std::min(static_cast<std::size_t>(num_to_ack), found.failed.size());
      count > found.acknowledged) {
    found.acknowledged = count;
    const std::span<const Peer> excused = std::span(found.failed).first(count);
    process().messenger().excuse(found.channel().context, {excused.begin(), excused.end()});
    declare_recovery();
  }
  num_acked = static_cast<Integer>(found.acknowledged);
}

void comm_failure_ack(CommHandle comm) {
  Integer num_acked = 0;
  comm_ack_failed(comm, kMaxJobSize, num_acked);
}

void comm_failure_get_acked(CommHandle comm, GroupHandle& failedgrp) {
  failedgrp = first_failed(communicator(comm), communicator(comm).acknowledged);
}

void comm_agree(CommHandle comm, int* flag) {
  FlagAgreement agreement(up_to_date(comm), *non_null(flag, "flag"));
  run_to_end(agreement);
}

void comm_iagree(CommHandle comm, int* flag, RequestHandle& request) {
  request = open_request(comm, std::make_unique<FlagAgreement>(up_to_date(comm), *non_null(flag, "flag")));
}

void comm_shrink(CommHandle comm, CommHandle& newcomm) {
  Communicator& parent = up_to_date(comm);
  const CommHandle made = add_placeholder(parent);
  try {
    Shrinking shrinking(parent, made);
    run_to_end(shrinking);
  } catch (...) {
    process().release(made);
    throw;
  }
  newcomm = made;
}

void comm_ishrink(CommHandle comm, CommHandle& newcomm, RequestHandle& request) {
  Communicator& parent = up_to_date(comm);
  newcomm = add_placeholder(parent);
  request = open_request(comm, std::make_unique<Shrinking>(parent, newcomm));
}

}  // namespace weft::mpi
