// Registering handlers, and finding those of other ranks.

#pragma once

#include <functional>
#include <optional>
#include <string>

#include "weft/handler.h"

namespace weft {

class Runtime;

// A name, or `{index, name}` for a handler at a fixed index.
struct HandlerName {
  HandlerName(const char* its_name) : name(its_name == nullptr ? "" : its_name) {}
  HandlerName(std::string its_name) : name(std::move(its_name)) {}
  HandlerName(std::uint32_t its_index, std::string its_name) : name(std::move(its_name)), index(its_index) {}

  // For a handler that takes Integers.
  HandlerName with_integers(std::size_t count) const {
    HandlerName counted = *this;
    counted.integer_count = count;
    return counted;
  }

  std::string name;
  std::optional<std::uint32_t> index;
  std::optional<std::size_t> integer_count;
};

namespace detail {

// A handler's function without its type.
struct Body {
  void (*run)(void* state, std::uint64_t serial, const std::byte* arguments, const std::byte* payload,
              std::size_t payload_bytes) = nullptr;
  std::shared_ptr<void> state;
  Site* site = nullptr;  // within the state
};

template <class Function, class Deduced = decltype(std::function(std::declval<Function>()))>
struct Binding {
  static_assert(sizeof(Function) == 0, "a handler returns void, and its first parameter is a token");
};

template <class Function, class First, class... Rest>
struct Binding<Function, std::function<void(First, Rest...)>> {
  using TokenType = std::decay_t<First>;
  template <template <class...> class Template>
  using With = Template<std::decay_t<Rest>...>;

  static Body erase(Function function) {
    const auto binding = std::make_shared<Binding>(Binding{{}, std::move(function)});
    return {&run, binding, &binding->site};
  }

  static void run(void* state, std::uint64_t serial, const std::byte* arguments, const std::byte* payload,
                  std::size_t payload_bytes) {
    auto& self = *static_cast<Binding*>(state);
    const Received message{self.site, serial, arguments, payload, payload_bytes};
    With<Signature>::call(self.function, Access::make<TokenType>(message), message);
  }

  Site site;
  Function function;
};

}  // namespace detail

// One library's own space of handler names and indexes in a process. The library's name is the same in all
// ranks. No call here communicates: a rank registers a handler before another sends to it, as a barrier
// ensures.
class Library {
 public:
  Library(const Runtime& runtime, std::string name);

  // Registers `function(RequestToken, parameters...)`, and gives its RequestHandler. The first parameter may
  // be a Medium, a Long, a Payload or an Incoming; the others are trivially copyable. Throws if the name, or
  // the index, is taken.
  template <class Function>
  [[nodiscard]] auto on_request(const HandlerName& name, Function function) const {
    return add<RequestHandler, RequestToken>(name, std::move(function));
  }
  // Likewise `function(ReplyToken, parameters...)`, and its ReplyHandler.
  template <class Function>
  [[nodiscard]] auto on_reply(const HandlerName& name, Function function) const {
    return add<ReplyHandler, ReplyToken>(name, std::move(function));
  }

  // For sending to a handler that this rank does not register.
  template <class... Parameters>
  RequestHandler<Parameters...> declare_request(const HandlerName& name) const {
    return detail::Access::make<RequestHandler<Parameters...>>(
        open(name, detail::Signature<Parameters...>::shape(false), {}));
  }
  template <class... Parameters>
  ReplyHandler<Parameters...> declare_reply(const HandlerName& name) const {
    return detail::Access::make<ReplyHandler<Parameters...>>(
        open(name, detail::Signature<Parameters...>::shape(true), {}));
  }

 private:
  template <template <class...> class HandlerType, class TokenType, class Function>
  auto add(const HandlerName& name, Function function) const {
    using Binding = detail::Binding<Function>;
    static_assert(std::is_same_v<typename Binding::TokenType, TokenType>,
                  "a handler of requests takes a weft::RequestToken first, and one of replies a ReplyToken");
    const detail::Shape shape =
        Binding::template With<detail::Signature>::shape(std::is_same_v<TokenType, ReplyToken>);
    return detail::Access::make<typename Binding::template With<HandlerType>>(
        open(name, shape, Binding::erase(std::move(function))));
  }
  // Registers the body, if there is one.
  detail::Handle open(const HandlerName& name, const detail::Shape& shape, detail::Body body) const;

  Team world_;
  std::string name_;
};

}  // namespace weft
