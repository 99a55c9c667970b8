// mpicc and mpicxx: run the compiler with the flags for Weft's MPI library. The build defines WEFT_WRAPPER
// (the program's name), WEFT_COMPILER (the default compiler) and WEFT_COMPILER_VARIABLE (what overrides it).

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <sstream>

#include "tools/common/argument_vector.h"
#include "tools/common/prefix.h"

namespace weft::tools {
namespace {

using Words = std::vector<std::string>;

bool has_any(const Words& words, std::initializer_list<std::string_view> wanted) {
  return std::find_first_of(words.begin(), words.end(), wanted.begin(), wanted.end()) != words.end();
}

// The variable may hold several words, such as "ccache clang".
Words compiler() {
  const char* variable = std::getenv(WEFT_COMPILER_VARIABLE);
  std::istringstream text(variable != nullptr ? variable : "");
  Words words;
  for (std::string word; text >> word;) {
    words.push_back(word);
  }
  return words.empty() ? Words{WEFT_COMPILER} : words;
}

Words link_flags(const std::string& library_directory, bool for_nvcc) {
  // -Wl splits its argument at commas, and nvcc does not know it.
  if (for_nvcc || library_directory.find(',') != std::string::npos) {
    return {"-L" + library_directory, "-Xlinker", "-rpath", "-Xlinker", library_directory, "-lmpi_abi"};
  }
  return {"-L" + library_directory, "-Wl,-rpath," + library_directory, "-lmpi_abi"};
}

Words command_for(const Words& arguments, const std::string& prefix, bool is_shown) {
  Words command = compiler();
  const bool for_nvcc = std::any_of(command.begin(), command.end(),
                                    [](const std::string& word) { return word.ends_with("nvcc"); });
  command.push_back("-I" + prefix + "/include");
  command.insert(command.end(), arguments.begin(), arguments.end());
  // A library counts as input, so with one the compiler would try to link even these.
  const bool has_no_input = !is_shown && (arguments.empty() || arguments == Words{"-v"});
  if (!has_no_input && !has_any(arguments, {"-c", "-E", "-S", "-M", "-MM", "-fsyntax-only"})) {
    const Words flags = link_flags(prefix + "/lib", for_nvcc);
    command.insert(command.end(), flags.begin(), flags.end());
    if (std::string_view(WEFT_WRAPPER) == "mpicxx") {
      command.emplace_back("-lweft");  // the native API
    }
  }
  return command;
}

// Quotes for a shell in the form that CMake's FindMPI understands too: -I"a b", with the flag left outside.
std::string shown(std::string_view word) {
  constexpr std::string_view kPlain =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+=,./:@%";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string_view::npos) {
    return std::string(word);
  }
  std::string text;
  for (const std::string_view flag : {"-I", "-L", "-Wl,"}) {
    if (word.starts_with(flag)) {
      text = flag;
    }
  }
  word.remove_prefix(text.size());
  text += '"';
  for (const char character : word) {
    if (std::string_view("\"\\$`").find(character) != std::string_view::npos) {
      text += '\\';
    }
    text += character;
  }
  return text + '"';
}

void show(const Words& command) {
  std::string line;
  for (const std::string& word : command) {
    line += concat(line.empty() ? "" : " ", shown(word));
  }
  std::puts(line.c_str());
}

int fail(const Status& status, int exit_code) {
  std::fputs(concat(WEFT_WRAPPER ": ", status.message(), '\n').c_str(), stderr);
  return exit_code;
}

int run(Words arguments) {
  Result<std::string> prefix = installation_prefix();
  if (!prefix.ok()) {
    return fail(prefix.status(), 1);
  }
  const bool is_shown = std::erase(arguments, "-show") > 0;
  const Words command = command_for(arguments, *prefix, is_shown);
  if (is_shown) {
    show(command);
    return 0;
  }
  const std::string what =
      concat("cannot run the compiler ", quote(command.front()), " (" WEFT_COMPILER_VARIABLE " chooses it)");
  execvp(command.front().c_str(), argument_vector(command).data());
  const int exit_code = errno == ENOENT ? 127 : 126;
  return fail(errno_error(what), exit_code);
}

}  // namespace
}  // namespace weft::tools

int main(int argc, char** argv) {
  return weft::tools::run({argv + 1, argv + argc});
}
