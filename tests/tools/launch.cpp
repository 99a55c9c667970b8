#include "tests/tools/launch.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace weft::test {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds kTimeLimit{30};

}  // namespace

Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

std::string mpiexec_path() {
  return built("bin/mpiexec");
}

std::string actor_path() {
  return built("tests/bin/pmi_actor");
}

CommandResult mpiexec(const Words& arguments, const std::string& input) {
  return run({.arguments = Words{mpiexec_path()} + arguments, .input = input, .time_limit = kTimeLimit});
}

CommandResult act(int rank_count, const Words& steps) {
  return mpiexec(Words{"-n", std::to_string(rank_count), actor_path()} + steps);
}

CommandResult shell(const std::string& script) {
  return run({.arguments = {"bash", "-o", "pipefail", "-c", script},
              .environment = {"MPIEXEC=" + mpiexec_path(), "ACTOR=" + actor_path()},
              .time_limit = kTimeLimit});
}

Words lines_of(const std::string& text) {
  std::istringstream stream(text);
  Words lines;
  for (std::string line; std::getline(stream, line);) {
    lines.push_back(line);
  }
  return lines;
}

Scratch::Scratch() : path_(fs::canonical(fs::temp_directory_path()) / "weft test XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), path_);
  }
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string Scratch::place(const std::string& name) const {
  const fs::path file = fs::path(path_) / name;
  fs::create_directories(file.parent_path());
  return file;
}

std::string Scratch::write(const std::string& name, const std::string& contents, bool executable) const {
  std::string file = place(name);
  std::ofstream(file) << contents;
  if (executable) {
    fs::permissions(file, fs::perms::owner_exec, fs::perm_options::add);
  }
  return file;
}

std::string Scratch::copy_built(const std::string& name) const {
  std::string file = place(name);
  fs::copy_file(built(name), file);
  return file;
}

}  // namespace weft::test
