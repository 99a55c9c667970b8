#include "host/sockets/address.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <array>
#include <cstring>

#include "host/base/split.h"

namespace weft {
namespace {

bool is_chosen(std::string_view name, std::string_view choice) {
  const bool excludes = choice.starts_with('^');
  choice.remove_prefix(excludes ? 1 : 0);
  const bool is_exact = choice.starts_with('=');
  choice.remove_prefix(is_exact ? 1 : 0);
  for (const std::string& word : split_at(choice, ',')) {
    if (!word.empty() && (is_exact ? name == word : name.starts_with(word))) {
      return !excludes;
    }
  }
  return excludes;
}

bool is_usable(const ifaddrs& interface, int family) {
  if (interface.ifa_addr == nullptr || interface.ifa_addr->sa_family != family ||
      (interface.ifa_flags & IFF_RUNNING) == 0) {
    return false;
  }
  // The scope of a link-local address means nothing on another machine.
  return family == AF_INET || reinterpret_cast<const sockaddr_in6*>(interface.ifa_addr)->sin6_scope_id == 0;
}

std::optional<SocketAddress> find_address(const ifaddrs* interfaces, std::string_view choice) {
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* each = interfaces; each != nullptr; each = each->ifa_next) {
      if (is_usable(*each, family) && is_chosen(each->ifa_name, choice)) {
        SocketAddress address{
            .size = static_cast<socklen_t>(family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6))};
        std::memcpy(address.get(), each->ifa_addr, address.size);
        return address;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

Result<SocketAddress> SocketAddress::parse(std::string_view text, bool resolves) {
  const std::size_t colon = text.rfind(':');
  const bool has_port =
      colon != std::string_view::npos && (text.find(':') == colon || text[colon - 1] == ']');
  std::string_view host = has_port ? text.substr(0, colon) : text;
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  }
  const std::int64_t port = has_port ? parse_integer(text.substr(colon + 1)).value_or(-1) : 0;
  if (host.empty() || host.find('\0') != std::string_view::npos || port < 0 || port > UINT16_MAX) {
    return error(Code::kInvalidArgument, quote(text), " is not like HOST:PORT");
  }

  const addrinfo hints{.ai_flags = resolves ? 0 : AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int failure = getaddrinfo(std::string(host).c_str(), nullptr, &hints, &found); failure != 0) {
    return error(Code::kInvalidArgument, "cannot find the host ", quote(host), ": ", gai_strerror(failure));
  }
  SocketAddress address{.size = std::min<socklen_t>(found->ai_addrlen, sizeof(storage))};
  std::memcpy(address.get(), found->ai_addr, address.size);
  freeaddrinfo(found);
  address.storage.sin6_port = htons(static_cast<std::uint16_t>(port));
  return address;
}

SocketAddress SocketAddress::loopback() {
  const sockaddr_in own{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  SocketAddress address{.size = sizeof(own)};
  std::memcpy(address.get(), &own, sizeof(own));
  return address;
}

std::string SocketAddress::text() const {
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(get(), size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  if (!has_port()) {
    return host.data();
  }
  const bool needs_brackets = get()->sa_family == AF_INET6;
  return concat(needs_brackets ? "[" : "", host.data(), needs_brackets ? "]:" : ":",
                ntohs(storage.sin6_port));
}

Result<SocketAddress> choose_own_address(std::string_view variable, std::string_view choice) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) {
    return errno_error("cannot list the network interfaces");
  }
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> interfaces(first, freeifaddrs);
  if (!choice.empty()) {
    const std::optional<SocketAddress> address = find_address(first, choice);
    return address ? Result(*address)
                   : error(Code::kInvalidArgument, "no running interface matches ", variable, '=',
                           quote(choice), "; 'ip address' lists them");
  }
  for (const char* usual : {"ib", "^lo,docker,virbr", "lo"}) {
    if (const std::optional<SocketAddress> address = find_address(first, usual)) {
      return *address;
    }
  }
  return error(Code::kSystem, "no network interface is running, not even lo");
}

}  // namespace weft
