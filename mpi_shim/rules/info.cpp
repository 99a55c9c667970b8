#include "mpi_shim/rules/info.h"

#include <algorithm>
#include <mutex>

#include "mpi_shim/rules/handle_table.h"
#include "mpi_shim/rules/memory_kinds.h"

namespace weft::mpi {
namespace {

// Holds the table's lock. Any thread may use info objects, also before MPI_Init and after MPI_Finalize.
class Infos {
 public:
  Infos() : lock_(shared().mutex) {}

  HandleTable<Kind::kInfo, Info>* operator->() const { return &shared().table; }
  Info& get(InfoHandle info) const { return shared().table.get(info, "info"); }

  Info& get_to_change(InfoHandle info) const {
    if (info == predefined::kInfoEnv) {
      reject_handle(info, "info");
    }
    return get(info);
  }

  InfoHandle add(Info entries) const {
    const InfoHandle handle = shared().table.add();
    get(handle) = std::move(entries);
    return handle;
  }

 private:
  struct Shared {
    Shared() { table.define(predefined::kInfoEnv); }

    std::mutex mutex;
    HandleTable<Kind::kInfo, Info> table;
  };

  static Shared& shared() {
    static auto* const state = new Shared;  // outlives exit handlers
    return *state;
  }

  std::lock_guard<std::mutex> lock_;
};

Info::iterator find_key(Info& entries, TextIn key) {
  if (key.text.empty() || key.text.size() > key.limit) {
    reject(ErrorClass::kInfoKey, "key has ", key.text.size(), " characters, but must have 1 to ", key.limit);
  }
  return std::find_if(entries.begin(), entries.end(),
                      [&](const auto& entry) { return entry.first == key.text; });
}

std::optional<std::string> look_up(InfoHandle info, TextIn key, Integer& flag) {
  const Infos infos;
  Info& entries = infos.get(info);
  const auto found = find_key(entries, key);
  flag = found != entries.end() ? 1 : 0;
  if (found == entries.end()) {
    return std::nullopt;
  }
  return found->second == kDeferredKinds ? supported_kinds() : found->second;
}

}  // namespace

InfoHandle make_info(Info entries) {
  return Infos().add(std::move(entries));
}

void set_environment_info(Info entries) {
  Infos().get(predefined::kInfoEnv) = std::move(entries);
}

void check_hints(InfoHandle info) {
  if (!info.is_null()) {
    Infos().get(info);
  }
}

std::optional<std::string> hint(InfoHandle info, std::string_view key) {
  Integer flag = 0;
  return info.is_null() ? std::nullopt : look_up(info, {key, key.size()}, flag);
}

void info_create(InfoHandle& info) {
  info = make_info({});
}

void info_dup(InfoHandle info, InfoHandle& newinfo) {
  const Infos infos;
  newinfo = infos.add(infos.get(info));
}

void info_free(InfoHandle& info) {
  const Infos infos;
  infos.get_to_change(info).clear();
  infos->recycle(info);
  info = predefined::kInfoNull;
}

void info_set(InfoHandle info, TextIn key, TextIn value) {
  const Infos infos;
  Info& entries = infos.get_to_change(info);
  const auto found = find_key(entries, key);
  if (value.text.size() > value.limit) {
    reject(ErrorClass::kInfoValue, "value has ", value.text.size(), " characters, but the limit is ",
           value.limit);
  }
  if (found == entries.end()) {
    entries.emplace_back(key.text, value.text);
  } else {
    found->second = value.text;
  }
}

void info_delete(InfoHandle info, TextIn key) {
  const Infos infos;
  Info& entries = infos.get_to_change(info);
  const auto found = find_key(entries, key);
  if (found == entries.end()) {
    reject(ErrorClass::kInfoNokey, "key is ", quote(key.text), ", which is not set");
  }
  entries.erase(found);
}

void info_get(InfoHandle info, TextIn key, Integer valuelen, char* value, Integer& flag) {
  check_not_negative(valuelen, "valuelen");
  const TextOut target{non_null(value, "value"), static_cast<std::size_t>(valuelen) + 1};
  if (const auto found = look_up(info, key, flag)) {
    target.assign(*found);
  }
}

void info_get_string(InfoHandle info, TextIn key, Integer& buflen, char* value, Integer& flag) {
  check_not_negative(buflen, "buflen");
  if (const auto found = look_up(info, key, flag)) {
    if (buflen > 0) {
      TextOut{non_null(value, "value"), static_cast<std::size_t>(buflen)}.assign(*found);
    }
    buflen = std::ssize(*found) + 1;
  }
}

void info_get_valuelen(InfoHandle info, TextIn key, Integer& valuelen, Integer& flag) {
  if (const auto found = look_up(info, key, flag)) {
    valuelen = std::ssize(*found);
  }
}

void info_get_nkeys(InfoHandle info, Integer& nkeys) {
  nkeys = std::ssize(Infos().get(info));
}

void info_get_nthkey(InfoHandle info, Integer n, TextOut key) {
  const Infos infos;
  const Info& entries = infos.get(info);
  if (n < 0 || n >= std::ssize(entries)) {
    reject_value(ErrorClass::kArg, "n", n, "but info has ", entries.size(), " keys");
  }
  key.assign(entries[static_cast<std::size_t>(n)].first);
}

}  // namespace weft::mpi
