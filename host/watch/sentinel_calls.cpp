#include "host/watch/sentinel.h"

namespace weft::watch {
namespace {

std::string closed_port() {
  return encode_reply(error(Code::kInvalidArgument, "the port is closed"));
}

}  // namespace

// ---- As the caller

std::shared_ptr<Sentinel::Call> Sentinel::call(const Address& address, Kind kind, const Request& request,
                                               Time deadline) {
  const std::lock_guard held(mutex_);
  auto made = std::make_shared<Call>();
  Result<Line*> line = dial(address, Line::Role::kCall);
  if (line.ok()) {
    (*line)->call = made;
    (*line)->deadline = deadline;
    (*line)->socket.send(kind, request.encode());
  } else {
    made->reply_ = line.status();
    made->done_.store(true, std::memory_order_release);
  }
  return made;
}

void Sentinel::finish_call(Line& line, Result<std::string> reply) {
  line.is_closing = true;
  line.call->reply_ = std::move(reply);
  line.call->done_.store(true, std::memory_order_release);
  ring();
}

// ---- As the callee

void Sentinel::reply(Line& line, const std::string& body) {
  line.socket.send(Kind::kReply, body);
  line.is_closing = true;
}

// The callee keeps a knock's time, so that the two never differ on whether it was accepted.
void Sentinel::on_request(Line& line, Kind kind, const Request& request) {
  if (kind == Kind::kExamine) {
    begin_inquiry(line.number);
  } else if (kind != Kind::kKnock) {
    reply(line, serve_name(kind, request));
  } else if (const auto port = ports_.find(request.name); port != ports_.end()) {
    std::erase_if(port->second, [&](const Knock& knock) { return find_line(knock.line) == nullptr; });
    port->second.push_back({line.number, request.value});
    line.deadline = time_now() + std::chrono::seconds(request.seconds);
    ring();
  } else {
    reply(line, closed_port());
  }
}

std::string Sentinel::serve_name(Kind kind, const Request& request) {
  if (kind == Kind::kPublish) {
    const bool is_new = names_.try_emplace(request.name, request.value).second;
    return encode_reply(is_new ? Status() : error(Code::kMisuse, "it is published already"));
  }
  const auto found = names_.find(request.name);
  if (found == names_.end()) {
    return encode_reply(error(Code::kInvalidArgument, "it is not published"));
  }
  return encode_reply(kind == Kind::kFind ? found->second : names_.extract(found).mapped());
}

void Sentinel::open_port(const std::string& name) {
  const std::lock_guard held(mutex_);
  ports_.try_emplace(name);
}

void Sentinel::close_port(const std::string& name) {
  const std::lock_guard held(mutex_);
  for (const Knock& knock : ports_[name]) {
    if (Line* line = find_line(knock.line)) {
      reply(*line, closed_port());
    }
  }
  ports_.erase(name);
  poke();
}

bool Sentinel::is_open(const std::string& name) const {
  const std::lock_guard held(mutex_);
  return ports_.contains(name);
}

std::optional<Sentinel::Knock> Sentinel::take_knock(const std::string& port) {
  const std::lock_guard held(mutex_);
  const auto found = ports_.find(port);
  while (found != ports_.end() && !found->second.empty()) {
    Knock knock = std::move(found->second.front());
    found->second.pop_front();
    if (Line* line = find_line(knock.line)) {
      line->deadline = kNever;
      return knock;
    }
  }
  return std::nullopt;
}

void Sentinel::answer(const Knock& knock, const std::string& reply_body) {
  const std::lock_guard held(mutex_);
  if (Line* line = find_line(knock.line)) {
    reply(*line, reply_body);
  }
  poke();
}

}  // namespace weft::watch
