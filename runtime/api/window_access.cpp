// A window's puts, gets and updates.

#include <algorithm>

#include "runtime/api/access_arguments.h"
#include "runtime/api/numbers.h"
#include "runtime/api/window_state.h"

namespace weft {
namespace {

using detail::kNumbers;
using detail::LocalBytes;
using detail::Number;
using detail::WindowCall;

rma::Update update_of(const Number& number, Op op) {
  static_assert(static_cast<int>(Op::kMaxLocation) == static_cast<int>(Operator::kMaxLocation));

  const ElementType type = detail::element_type_of(number);
  switch (op) {
    case Op::kReplace:
      return {rma::Update::Kind::kReplace, {type}};
    case Op::kNoOp:
      return {rma::Update::Kind::kNoOp, {type}};
    default:
      return {rma::Update::Kind::kReduce, {type, static_cast<Operator>(op)}};
  }
}

ElementType type_with_size(std::size_t size_bytes) {
  const auto* found = std::find_if(kNumbers.begin(), kNumbers.end(),
                                   [&](const Number& number) { return number.size_bytes == size_bytes; });
  return static_cast<ElementType>(found - kNumbers.begin());
}

rma::Place place_of_element(const WindowCall& call, const Target& target, std::size_t unit_bytes) {
  if (target.layout != nullptr) [[unlikely]] {
    call.fail(Code::kInvalidArgument, "this call acts on one element, and takes no layout");
  }
  return place_of(call, target, unit_bytes);
}

[[gnu::always_inline]] inline View view_of(const WindowCall& call, const LocalBytes& local) {
  const Buffer memory = call.instance().classify(local.memory.data(), local.memory.size());
  return local.layout == nullptr ? memory : laid_out(call, memory, detail::flat(*local.layout));
}

// Where a call on one element puts its previous value. With no event, that is a variable of Window's own.
Buffer previous_of(const WindowCall& call, void* previous, std::size_t size_bytes, const Event* event) {
  return event == nullptr ? Buffer::host(previous, size_bytes)
                          : call.instance().classify(previous, size_bytes);
}

// Starts an operation with the event's completion, or else waits for it.
template <class Start>
void run(const WindowCall& call, Event* event, Start start) {
  // Outside handlers, one with an event may wait too: for room, which a prepared message would deny it.
  if (event == nullptr || !call.lane().in_progress()) {
    call.check_may_block();
  }
  if (event != nullptr) {
    Completion& done = call.add_to(*event);
    if (const Status refusal = start(done); !refusal.ok()) [[unlikely]] {
      done.complete({});
      call.check(refusal);
    }
    return;
  }
  Completion done;
  call.check(start(done));
  call.check(call.engine().wait_for(done));
}

}  // namespace

void UntypedWindow::put(const Target& target, const Unit& unit, const LocalBytes& source,
                        const PutOptions& options) const {
  const WindowCall call(*this, "Window::put");
  const rma::Place place = place_of(call, target, unit.size_bytes);
  const View view = view_of(call, source);
  const rma::Notice notice = detail::notice_of(options.signal);
  run(call, options.event, [&](Completion& done) { return call.engine().put(view, place, &done, notice); });
}

void UntypedWindow::get(const Target& target, const Unit& unit, const LocalBytes& destination,
                        Event* event) const {
  const WindowCall call(*this, "Window::get");
  const rma::Place place = place_of(call, target, unit.size_bytes);
  const View view = view_of(call, destination);
  run(call, event, [&](Completion& done) { return call.engine().get(view, place, &done); });
}

void UntypedWindow::accumulate(const Target& target, const Unit& unit, const LocalBytes& source, Op op,
                               Event* event) const {
  const WindowCall call(*this, "Window::accumulate");
  const rma::Place place = place_of(call, target, unit.size_bytes);
  const View view = view_of(call, source);
  run(call, event, [&](Completion& done) {
    return call.engine().accumulate(view, place, update_of(unit.number, op), &done);
  });
}

void UntypedWindow::get_accumulate(const Target& target, const Unit& unit, const LocalBytes& source,
                                   const LocalBytes& previous, Op op, Event* event) const {
  const WindowCall call(*this, "Window::get_accumulate");
  const rma::Place place = place_of(call, target, unit.size_bytes);
  const View operand = view_of(call, source);
  const View result = view_of(call, previous);
  run(call, event, [&](Completion& done) {
    return call.engine().get_accumulate(operand, result, place, update_of(unit.number, op), &done);
  });
}

void UntypedWindow::fetch_and_op(const Target& target, const Unit& unit, const void* operand, void* previous,
                                 Op op, Event* event) const {
  const WindowCall call(*this, "Window::fetch_and_op");
  const rma::Place place = place_of_element(call, target, unit.size_bytes);
  const Buffer result = previous_of(call, previous, unit.size_bytes, event);
  const rma::Update update = update_of(unit.number, op);
  run(call, event, [&](Completion& done) {
    return result.on_host() ? call.engine().fetch_and_op(operand, previous, place, update, &done)
                            : call.engine().get_accumulate(Buffer::host(operand, result.size), result, place,
                                                           update, &done);
  });
}

void UntypedWindow::compare_and_swap(const Target& target, const Unit& unit, const void* expected,
                                     const void* desired, void* previous, Event* event) const {
  const WindowCall call(*this, "Window::compare_and_swap");
  const rma::Place place = place_of_element(call, target, unit.size_bytes);
  const Buffer result = previous_of(call, previous, unit.size_bytes, event);
  run(call, event, [&](Completion& done) {
    return call.engine().compare_and_swap(Buffer::host(expected, result.size),
                                          Buffer::host(desired, result.size), result,
                                          type_with_size(result.size), place, &done);
  });
}

}  // namespace weft
