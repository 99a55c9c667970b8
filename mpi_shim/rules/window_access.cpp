#include "mpi_shim/rules/window_access.h"

#include "mpi_shim/rules/requests.h"
#include "mpi_shim/rules/window_target.h"
#include "mpi_shim/rules/window_updates.h"

namespace weft::mpi {
namespace {

constexpr BufferNames kResult{"result_addr", "result_count", "result_datatype"};

struct LocalArguments {
  const void* address;
  Integer count;
  DatatypeHandle datatype;

  View view(const BufferNames& names) const { return checked_view(address, count, datatype, names); }
};

void start_put(const LocalArguments& origin, const TargetArguments& given, WinHandle win, Completion* done) {
  if (const std::optional<Target> target = checked_target(win, given, done)) {
    const View source = origin.view(kOrigin);
    check_room("origin", source.size, "target", target->size_bytes);
    check(target->engine.put(source, target->place, done));
  }
}

void start_get(const LocalArguments& origin, const TargetArguments& given, WinHandle win, Completion* done) {
  if (const std::optional<Target> target = checked_target(win, given, done)) {
    const View destination = origin.view(kOrigin);
    check_room("target", target->size_bytes, "origin", destination.size);
    check(target->engine.get(first_bytes(destination, target->size_bytes), target->place, done));
  }
}

View checked_operands(const LocalArguments& origin, const TargetArguments& given, const Target& target) {
  const View source = origin.view(kOrigin);
  check_room("origin", source.size, "target", target.size_bytes);
  if (source.size != 0) {
    check_same_elements(origin.datatype, kOrigin.datatype, given.datatype);
  }
  return source;
}

void start_accumulate(const LocalArguments& origin, const TargetArguments& given, OpHandle op, WinHandle win,
                      Completion* done) {
  if (const std::optional<Target> target = checked_target(win, given, done)) {
    if (op == predefined::kNoOp) [[unlikely]] {
      reject_handle(op, "op");
    }
    const View source = checked_operands(origin, given, *target);
    const rma::Update update = checked_update(op, given.datatype, target->size_bytes);
    check(target->engine.accumulate(source, target->place, update, done));
  }
}

void fetch_now(const Target& target, const View& previous, rma::Update update) {
  update.kind = rma::Update::Kind::kNoOp;
  Completion fetched;
  check(target.engine.get_accumulate({}, previous, target.place, update, &fetched));
  check(target.engine.wait_for(fetched));
}

void start_get_accumulate(const LocalArguments& origin, const LocalArguments& result,
                          const TargetArguments& given, OpHandle op, WinHandle win, Completion* done) {
  const std::optional<Target> target = checked_target(win, given, done);
  if (!target) {
    return;
  }
  View previous = result.view(kResult);
  check_room("target", target->size_bytes, "result", previous.size);
  previous.size = target->size_bytes;
  if (previous.size != 0) {
    check_same_elements(result.datatype, kResult.datatype, given.datatype);
  }
  const rma::Update update = checked_update(op, given.datatype, target->size_bytes);
  View source;
  if (op != predefined::kNoOp) {
    source = checked_operands(origin, given, *target);
    // Elements that have no operand are still fetched. The others are then fetched again, with their update.
    if (source.size < previous.size) [[unlikely]] {
      fetch_now(*target, previous, update);
      previous.size = source.size;
    }
  }
  check(target->engine.get_accumulate(source, previous, target->place, update, done));
}

class AccessRequest final : public Request {
 public:
  explicit AccessRequest(Integer rank) : rank_(rank) {}

  std::string describe() const override { return concat("access to rank ", rank_, " of a window"); }

 private:
  Integer rank_;
};

RequestHandle with_request(WinHandle win, Integer target_rank, FunctionRef<void(Completion*)> start) {
  auto work = std::make_unique<AccessRequest>(target_rank);
  start(work.get());
  const auto blame = [win](Error& error) {
    if (const Window* accessed = process().windows.find(win)) {
      error.handler = Recipient{accessed->errhandler, win};
    }
  };
  return hand_out(predefined::kCommNull, std::move(work), blame);
}

bool is_on_host(const void* address, std::size_t size_bytes, const char* name) {
  return checked_buffer(address, size_bytes, name).on_host();
}

}  // namespace

void put(const void* origin_addr, Integer origin_count, DatatypeHandle origin_datatype, Integer target_rank,
         Integer target_disp, Integer target_count, DatatypeHandle target_datatype, WinHandle win) {
  start_put({origin_addr, origin_count, origin_datatype},
            {target_rank, target_disp, target_count, target_datatype}, win, nullptr);
}

void get(void* origin_addr, Integer origin_count, DatatypeHandle origin_datatype, Integer target_rank,
         Integer target_disp, Integer target_count, DatatypeHandle target_datatype, WinHandle win) {
  start_get({origin_addr, origin_count, origin_datatype},
            {target_rank, target_disp, target_count, target_datatype}, win, nullptr);
}

void accumulate(const void* origin_addr, Integer origin_count, DatatypeHandle origin_datatype,
                Integer target_rank, Integer target_disp, Integer target_count,
                DatatypeHandle target_datatype, OpHandle op, WinHandle win) {
  start_accumulate({origin_addr, origin_count, origin_datatype},
                   {target_rank, target_disp, target_count, target_datatype}, op, win, nullptr);
}

void get_accumulate(const void* origin_addr, Integer origin_count, DatatypeHandle origin_datatype,
                    void* result_addr, Integer result_count, DatatypeHandle result_datatype,
                    Integer target_rank, Integer target_disp, Integer target_count,
                    DatatypeHandle target_datatype, OpHandle op, WinHandle win) {
  start_get_accumulate({origin_addr, origin_count, origin_datatype},
                       {result_addr, result_count, result_datatype},
                       {target_rank, target_disp, target_count, target_datatype}, op, win, nullptr);
}

void rput(const void* origin_addr, Integer origin_count, DatatypeHandle origin_datatype, Integer target_rank,
          Integer target_disp, Integer target_count, DatatypeHandle target_datatype, WinHandle win,
          RequestHandle& request) {
  request = with_request(win, target_rank, [&](Completion* done) {
    start_put({origin_addr, origin_count, origin_datatype},
              {target_rank, target_disp, target_count, target_datatype}, win, done);
  });
}

void rget(void* origin_addr, Integer origin_count, DatatypeHandle origin_datatype, Integer target_rank,
          Integer target_disp, Integer target_count, DatatypeHandle target_datatype, WinHandle win,
          RequestHandle& request) {
  request = with_request(win, target_rank, [&](Completion* done) {
    start_get({origin_addr, origin_count, origin_datatype},
              {target_rank, target_disp, target_count, target_datatype}, win, done);
  });
}

void raccumulate(const void* origin_addr, Integer origin_count, DatatypeHandle origin_datatype,
                 Integer target_rank, Integer target_disp, Integer target_count,
                 DatatypeHandle target_datatype, OpHandle op, WinHandle win, RequestHandle& request) {
  request = with_request(win, target_rank, [&](Completion* done) {
    start_accumulate({origin_addr, origin_count, origin_datatype},
                     {target_rank, target_disp, target_count, target_datatype}, op, win, done);
  });
}

void rget_accumulate(const void* origin_addr, Integer origin_count, DatatypeHandle origin_datatype,
                     void* result_addr, Integer result_count, DatatypeHandle result_datatype,
                     Integer target_rank, Integer target_disp, Integer target_count,
                     DatatypeHandle target_datatype, OpHandle op, WinHandle win, RequestHandle& request) {
  request = with_request(win, target_rank, [&](Completion* done) {
    start_get_accumulate({origin_addr, origin_count, origin_datatype},
                         {result_addr, result_count, result_datatype},
                         {target_rank, target_disp, target_count, target_datatype}, op, win, done);
  });
}

void fetch_and_op(const void* origin_addr, void* result_addr, DatatypeHandle datatype, Integer target_rank,
                  Integer target_disp, OpHandle op, WinHandle win) {
  const std::size_t size_bytes = checked_predefined(datatype).dense_bytes;
  const TargetArguments given{target_rank, target_disp, 1, datatype};
  const std::optional<Target> target = checked_target(win, given, nullptr);
  if (!target) {
    return;
  }
  const bool is_plain = size_bytes != 0 && is_on_host(result_addr, size_bytes, kResult.address) &&
                        (op == predefined::kNoOp || is_on_host(origin_addr, size_bytes, kOrigin.address));
  if (is_plain) [[likely]] {
    const rma::Update update = checked_update(op, datatype, size_bytes);
    check(target->engine.fetch_and_op(origin_addr, result_addr, target->place, update));
  } else {
    start_get_accumulate({origin_addr, 1, datatype}, {result_addr, 1, datatype}, given, op, win, nullptr);
  }
}

void compare_and_swap(const void* origin_addr, const void* compare_addr, void* result_addr,
                      DatatypeHandle datatype, Integer target_rank, Integer target_disp, WinHandle win) {
  const ElementType type = checked_swap_type(datatype);
  const std::optional<Target> target = checked_target(win, {target_rank, target_disp, 1, datatype}, nullptr);
  if (!target) {
    return;
  }
  const std::size_t size_bytes = target->size_bytes;
  const Buffer desired = checked_buffer(origin_addr, size_bytes, kOrigin.address);
  const Buffer expected = checked_buffer(compare_addr, size_bytes, "compare_addr");
  const Buffer previous = checked_buffer(result_addr, size_bytes, kResult.address);
  check(target->engine.compare_and_swap(expected, desired, previous, type, target->place));
}

}  // namespace weft::mpi
