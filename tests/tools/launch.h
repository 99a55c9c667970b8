#pragma once

#include <string>
#include <vector>

#include "tests/support/command.h"

namespace weft::test {

using Words = std::vector<std::string>;

Words operator+(Words left, const Words& right);

std::string mpiexec_path();
std::string actor_path();

CommandResult mpiexec(const Words& arguments, const std::string& input = {});

// Runs ranks of pmi_actor.c.
CommandResult act(int rank_count, const Words& steps);

// Runs a bash script in which $MPIEXEC and $ACTOR are the two programs.
CommandResult shell(const std::string& script);

Words lines_of(const std::string& text);

// A directory, with a space in its name, that is removed with this object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::string& path() const { return path_; }

  // Each returns the new file's path, and makes the directories above it.
  std::string place(const std::string& name) const;
  std::string write(const std::string& name, const std::string& contents, bool executable = false) const;
  std::string copy_built(const std::string& name) const;

 private:
  std::string path_;
};

}  // namespace weft::test
