// Reads and writes in all their forms. The data has moved when the call that starts an access returns.

#include <numeric>

#include "mpi_shim/rules/agreement.h"
#include "mpi_shim/rules/datatypes.h"
#include "mpi_shim/rules/io/transfer.h"
#include "mpi_shim/rules/request_table.h"

namespace weft::mpi::io {
namespace {

// The request of a non-blocking access, which holds its outcome.
class FinishedAccess final : public Activity {
 public:
  FinishedAccess(std::size_t size_bytes, std::optional<Error> failure, Recipient recipient)
      : size_bytes_(size_bytes), failure_(std::move(failure)), recipient_(std::move(recipient)) {}

  Request* pending() override { return nullptr; }
  Status outcome() const override { return failure_ ? Status(Code::kSystem, failure_->message) : Status(); }
  void conclude(Receipt& status, bool /*is_last*/) override {
    status.size_bytes = size_bytes_;
    throw_if_failed(failure_);
  }
  void blame(Error& error) const override { error.handler = recipient_; }

 private:
  std::size_t size_bytes_;
  std::optional<Error> failure_;
  Recipient recipient_;
};

struct Arguments {
  Direction direction;
  std::optional<Pointer> pointer;  // none beside an offset
  Company company;
  Integer offset;
  const void* buf;
  Integer count;
  DatatypeHandle datatype;
};

class FileAccess {
 public:
  FileAccess(File& file, const Arguments& given) : file_(file), given_(given) {}

  // Checks the arguments and moves the pointer. In a collective, a failure is one in all ranks.
  void prepare(bool begins_split) {
    if (given_.company == Company::kAlone) {
      check_arguments(begins_split);
    } else {
      Outcome outcome;
      outcome.attempt([&] { check_arguments(begins_split); });
      outcome.agree(*file_.team);
    }
    if (given_.pointer == Pointer::kOwn) {
      file_.position += positions_;
    } else if (given_.pointer == Pointer::kShared && given_.company == Company::kAlone) {
      place_at(file_.shared.advance(positions_));
    } else if (given_.pointer == Pointer::kShared) {
      place_in_order();
    }
  }

  // Gives the bytes of the program's buffer that have moved.
  std::size_t move() {
    const Transfer transfer{file_, given_.direction, region_, *payload_};
    return payload_->finish(given_.company == Company::kAlone ? move_alone(transfer)
                                                              : move_together(transfer));
  }

 private:
  void check_arguments(bool begins_split) {
    check_may(file_, given_.direction);
    if (begins_split && file_.split) {
      reject(ErrorClass::kIo, "another split collective on this file has not ended");
    }
    payload_.emplace(file_.representation, given_.direction, given_.buf, given_.count, given_.datatype);
    if (given_.direction == Direction::kWrite && payload_->size() != 0 && file_.view.is_empty()) {
      reject(ErrorClass::kIo, "the view's filetype has no data, so there is no place for ", payload_->size(),
             " bytes");
    }
    positions_ = file_.view.is_empty() ? 0 : file_.view.positions_in(payload_->size());
    if (given_.pointer != Pointer::kShared) {
      check_is_not_sequential(file_);
      place_at(given_.pointer ? file_.position : given_.offset);
    }
  }

  void place_at(Integer position) {
    region_ = file_.view.region(position, payload_->size());
    if (given_.direction == Direction::kWrite) {
      file_.view.check_is_writable(region_);
    }
  }

  void place_in_order() {
    coll::Team& team = *file_.team;
    const std::vector<Integer> all = gather_all(team, positions_);
    const Integer total = std::accumulate(all.begin(), all.end(), Integer{0}, aint_add);
    const Integer first = spread(team, team.rank() == 0 ? file_.shared.advance(total) : 0);
    Outcome outcome;
    outcome.attempt(
        [&] { place_at(std::accumulate(all.begin(), all.begin() + team.rank(), first, aint_add)); });
    outcome.agree(team);
  }

  File& file_;
  Arguments given_;
  std::optional<Payload> payload_;
  Integer positions_ = 0;
  Region region_;
};

void run_access(FileHandle fh, const Arguments& given, Ending ending) {
  File& file = file_of(fh);
  const bool begins_split = ending.status == nullptr && ending.request == nullptr;
  if (ending.status != nullptr) {
    *ending.status = {};
  }
  FileAccess call(file, given);
  call.prepare(begins_split);
  if (ending.status != nullptr) {
    ending.status->size_bytes = call.move();
    return;
  }
  // The call that ends the access gives its failure.
  std::size_t size_bytes = 0;
  std::optional<Error> failure;
  try {
    size_bytes = call.move();
  } catch (...) {
    failure = current_error();
  }
  if (begins_split) {
    file.split = {given.direction, size_bytes, std::move(failure)};
  } else {
    *ending.request =
        open_request(predefined::kCommNull,
                     std::make_unique<FinishedAccess>(size_bytes, std::move(failure), recipient_of(fh)));
  }
}

}  // namespace

void access(Direction direction, Pointer pointer, Company company, FileHandle fh, const void* buf,
            Integer count, DatatypeHandle datatype, Ending ending) {
  run_access(fh, {direction, pointer, company, 0, buf, count, datatype}, ending);
}

void access_at(Direction direction, Company company, FileHandle fh, Integer offset, const void* buf,
               Integer count, DatatypeHandle datatype, Ending ending) {
  run_access(fh, {direction, std::nullopt, company, offset, buf, count, datatype}, ending);
}

void end_access(Direction direction, FileHandle fh, const void* /*buf*/, Receipt& status) {
  File& file = file_of(fh);
  if (!file.split || file.split->direction != direction) {
    reject(ErrorClass::kIo, "no split collective ", direction == Direction::kRead ? "read" : "write",
           " has begun on this file");
  }
  File::Split ended = *std::exchange(file.split, std::nullopt);
  status = {.size_bytes = ended.size_bytes};
  throw_if_failed(std::move(ended.failure));
}

}  // namespace weft::mpi::io
