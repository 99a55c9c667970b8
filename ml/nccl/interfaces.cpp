#include "ml/nccl/interfaces.h"

#include <ifaddrs.h>
#include <net/if.h>

#include <cstdlib>
#include <cstring>

namespace weft::ml::nccl {
namespace {

// NCCL's form: prefixes between commas. A leading ^ excludes them, and then a leading = makes them whole
// names.
bool is_chosen(std::string_view name, std::string_view choice) {
  const bool excludes = choice.starts_with('^');
  choice.remove_prefix(excludes ? 1 : 0);
  const bool is_exact = choice.starts_with('=');
  choice.remove_prefix(is_exact ? 1 : 0);
  while (!choice.empty()) {
    const std::string_view word = choice.substr(0, choice.find(','));
    if (!word.empty() && (is_exact ? name == word : name.starts_with(word))) {
      return !excludes;
    }
    choice.remove_prefix(std::min(choice.size(), word.size() + 1));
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

std::optional<Address> find_address(const ifaddrs* interfaces, std::string_view choice) {
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* each = interfaces; each != nullptr; each = each->ifa_next) {
      if (is_usable(*each, family) && is_chosen(each->ifa_name, choice)) {
        Address address{
            .size = static_cast<socklen_t>(family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6))};
        std::memcpy(address.get(), each->ifa_addr, address.size);
        return address;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

Result<Address> choose_own_address() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) {
    return errno_error("cannot list the network interfaces");
  }
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> interfaces(first, freeifaddrs);
  if (const char* choice = std::getenv("NCCL_SOCKET_IFNAME"); choice != nullptr && *choice != '\0') {
    const std::optional<Address> address = find_address(first, choice);
    return address ? Result(*address)
                   : error(Code::kInvalidArgument,
                           "no running interface matches NCCL_SOCKET_IFNAME=", quote(choice));
  }
  for (const char* choice : {"ib", "^lo,docker,virbr", "lo"}) {
    if (const std::optional<Address> address = find_address(first, choice)) {
      return *address;
    }
  }
  return error(Code::kSystem, "no network interface is running, not even lo");
}

}  // namespace weft::ml::nccl
