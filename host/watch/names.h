#pragma once

// Published names. A job and all that it spawns share them through one sentinel, the keeper; or any jobs do
// through a folder.

#include "host/watch/watch.h"

namespace weft::watch {

class Names {
 public:
  // The keeper is an Address. With a folder it is not asked.
  Names(Watch& watch, std::string keeper, std::string folder)
      : watch_(watch), keeper_(std::move(keeper)), folder_(std::move(folder)) {}

  static constexpr std::size_t kMostNameBytes = 127;

  Status publish(std::string_view name, std::string_view port);
  Status withdraw(std::string_view name);
  Result<std::string> find(std::string_view name);

 private:
  Result<std::string> carry_out(Kind kind, std::string_view name, std::string_view port);

  Watch& watch_;
  std::string keeper_;
  std::string folder_;
};

}  // namespace weft::watch
