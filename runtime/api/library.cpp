#include "weft/library.h"

#include <cxxabi.h>

#include <cstdlib>

#include "runtime/api/handler_state.h"
#include "weft/runtime.h"

namespace weft {
namespace {

using detail::Call;
using detail::ParameterType;
using Form = ParameterType::Form;

std::string demangle(const std::type_info& type) {
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), &std::free);
  return text != nullptr ? text.get() : type.name();
}

std::string describe(const ParameterType& type) {
  switch (type.form) {
    case Form::kSigned:
      return concat("int", 8 * type.size_bytes);
    case Form::kUnsigned:
      return concat("uint", 8 * type.size_bytes);
    case Form::kFloating:
      return concat("float", 8 * type.size_bytes);
    default:
      return concat(demangle(*type.other),
                    type.size_bytes == 1 ? "" : concat(" of ", type.size_bytes, " bytes"));
  }
}

// Integers become so many int64, and so agree with a typed handler that takes those.
std::vector<ParameterType> list_arguments(const Call& call, const HandlerName& name,
                                          const detail::Shape& shape) {
  std::vector<ParameterType> arguments;
  std::copy_if(shape.parameters.begin(), shape.parameters.end(), std::back_inserter(arguments),
               [](const ParameterType& type) { return type.form != Form::kPayload; });
  const bool takes_integers = !arguments.empty() && arguments.front().form == Form::kIntegers;
  if (takes_integers != name.integer_count.has_value()) {
    call.fail(Code::kInvalidArgument, "the name of handler ", quote(name.name),
              " has with_integers() if, and only if, the handler takes weft::Integers");
  }
  if (name.integer_count) {
    if (*name.integer_count > Integers::kMaxCount) {
      call.fail(Code::kInvalidArgument, "handler ", quote(name.name), " declares ", *name.integer_count,
                " integers, over the limit of ", Integers::kMaxCount);
    }
    arguments.assign(*name.integer_count, detail::type_of<std::int64_t>());
  }
  return arguments;
}

const char* name_of_call(bool is_reply, bool has_body) {
  if (has_body) {
    return is_reply ? "on_reply" : "on_request";
  }
  return is_reply ? "declare_reply" : "declare_request";
}

}  // namespace

Library::Library(const Runtime& runtime, std::string name)
    : world_(runtime.world()), name_(std::move(name)) {}

detail::Handle Library::open(const HandlerName& name, const detail::Shape& shape, detail::Body body) const {
  const std::shared_ptr<detail::Door>& door = detail::door_of(world_);
  const bool has_body = body.run != nullptr;
  const Call call(door, name_of_call(shape.is_reply, has_body));
  am::Declaration declaration{name_, name.name, name.index, shape.is_reply};
  if (shape.kinds != 0) {
    declaration.kinds = shape.kinds;
  }
  for (const ParameterType& type : list_arguments(call, name, shape)) {
    declaration.arguments += concat(declaration.arguments.empty() ? "" : ", ", describe(type));
    declaration.argument_bytes += type.size_bytes;
  }

  am::Service& service = call.instance().active_messages();
  if (has_body) {
    *body.site = {&service, declaration.argument_bytes, door};
  }
  Result<am::HandlerKey> key = has_body ? service.add_handler(declaration, {body.run, std::move(body.state)})
                                        : service.declare(declaration);
  call.check(key.status());
  return detail::Handle(new detail::HandlerState{
      .service = service,
      .door = *door,
      .channel = detail::TeamAccess::state(world_)->team().channel(),
      .key = *key,
      .argument_bytes = declaration.argument_bytes,
      .kind_to_prepare = shape.kinds == detail::kKindsOf<Long> ? am::Kind::kLong : am::Kind::kMedium,
      .is_registered = has_body,
      .world = world_});
}

detail::Handle& detail::Handle::operator=(Handle&& other) noexcept {
  Handle taken(std::move(other));
  std::swap(state_, taken.state_);
  return *this;
}

detail::Handle::~Handle() {
  const std::unique_ptr<HandlerState> state(state_);
  if (state != nullptr && state->is_registered) {
    const LaneGuard guard(state->service.lane());
    state->service.remove_handler(state->key);
  }
}

MessageLimits message_limits(const Team& team, Rank peer) {
  const Call call(detail::door_of(team), "message_limits");
  call.check_rank(peer, team.size());
  const Group& group = *detail::TeamAccess::state(team)->team().group();
  const std::size_t eager_bytes = call.lane().max_payload_bytes(group[peer.value]);
  return {am::kMaxArgumentBytes, eager_bytes, eager_bytes,
          static_cast<int>(call.instance().active_messages().credit_limit())};
}

}  // namespace weft
