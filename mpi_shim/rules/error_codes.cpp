#include "mpi_shim/rules/error_codes.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

namespace weft::mpi {
namespace {

// A class is a code that is its own class.
struct AddedCode {
  ErrorClass error_class;
  std::optional<std::string> text;
  int members = 0;  // of a class: its other codes
};

struct Codes {
  AddedCode& get_added(ErrorClass code, const char* name) {
    const auto found = added.find(code);
    if (found == added.end()) {
      reject(ErrorClass::kArg, name, " is ", name_of(code),
             is_added(code) ? ", which was removed or never added" : ", which is predefined");
    }
    return found->second;
  }

  ErrorClass class_of(ErrorClass code, const char* name) {
    return is_added(code) ? get_added(code, name).error_class : code;
  }

  // One above the highest in use, so that processes that add the same ones in the same order agree.
  ErrorClass next_code() const {
    const int place = added.empty() ? 0 : place_of_added(added.rbegin()->first) + 1;
    if (place == kMaxAddedCodes) {
      reject(ErrorClass::kNoMem, "the program has added ", place, " error codes, which is the limit");
    }
    return added_code(place);
  }

  void count_members(ErrorClass error_class, int change) {
    if (is_added(error_class)) {
      added.at(error_class).members += change;
    }
  }

  void remove(ErrorClass code, const char* name) {
    if (get_added(code, name).text) {
      reject(ErrorClass::kArg, name, " is ", name_of(code), ", whose string has not been removed");
    }
    added.erase(code);
  }

  std::string& latest_message(ErrorClass error_class) {
    return latest_messages[static_cast<std::size_t>(error_class)];
  }

  std::mutex mutex;
  // A predefined code is only a class, so the detail is kept here.
  std::array<std::string, std::size(kErrorClasses)> latest_messages;
  std::map<ErrorClass, AddedCode> added;
};

Codes& codes() {
  static auto* const state = new Codes;  // outlives exit handlers
  return *state;
}

}  // namespace

void remember(const Error& error, std::string_view function) {
  if (is_added(error.error_class)) {
    return;
  }
  const std::lock_guard lock(codes().mutex);
  std::string& latest = codes().latest_message(error.error_class);
  latest = function.empty() ? error.message : concat(function, ": ", error.message);
  // The standard ABI has one code for both.
  if (error.error_class == ErrorClass::kProcFailed) {
    codes().latest_message(ErrorClass::kProcAborted) = latest;
  }
}

std::string name_of(ErrorClass code) {
  return is_added(code) ? concat("MPI_ERR_LASTCODE + ", place_of_added(code) + 1)
                        : std::string(kErrorClasses[static_cast<std::size_t>(code)].name);
}

std::optional<ErrorClass> last_added_class() {
  const std::lock_guard lock(codes().mutex);
  const auto& added = codes().added;
  const auto last = std::find_if(added.rbegin(), added.rend(),
                                 [](const auto& entry) { return entry.first == entry.second.error_class; });
  return last == added.rend() ? std::nullopt : std::optional(last->first);
}

void error_class(ErrorClass errorcode, ErrorClass& errorclass) {
  const std::lock_guard lock(codes().mutex);
  errorclass = codes().class_of(errorcode, "errorcode");
}

void error_string(ErrorClass errorcode, TextOut string, Integer& resultlen) {
  const std::lock_guard lock(codes().mutex);
  if (is_added(errorcode)) {
    resultlen = string.assign(codes().get_added(errorcode, "errorcode").text.value_or(""));
    return;
  }
  const auto index = static_cast<std::size_t>(errorcode);
  const std::string& latest = codes().latest_message(errorcode);
  resultlen = string.assign(concat(kErrorClasses[index].text, latest.empty() ? "" : "; latest: ", latest));
}

void add_error_class(ErrorClass& errorclass) {
  const std::lock_guard lock(codes().mutex);
  errorclass = codes().next_code();
  codes().added[errorclass] = {errorclass};
}

void add_error_code(ErrorClass errorclass, ErrorClass& errorcode) {
  const std::lock_guard lock(codes().mutex);
  if (errorclass == ErrorClass::kSuccess || codes().class_of(errorclass, "errorclass") != errorclass) {
    reject(ErrorClass::kArg, "errorclass is ", name_of(errorclass), ", which is not a class of errors");
  }
  errorcode = codes().next_code();
  codes().added[errorcode] = {errorclass};
  codes().count_members(errorclass, 1);
}

void add_error_string(ErrorClass errorcode, TextIn string) {
  const std::lock_guard lock(codes().mutex);
  AddedCode& code = codes().get_added(errorcode, "errorcode");
  if (string.text.size() > string.limit) {
    reject(ErrorClass::kArg, "string has ", string.text.size(), " characters, but the limit is ",
           string.limit);
  }
  code.text = string.text;
}

void remove_error_class(ErrorClass errorclass) {
  const std::lock_guard lock(codes().mutex);
  if (codes().get_added(errorclass, "errorclass").error_class != errorclass) {
    reject(ErrorClass::kArg, "errorclass is ", name_of(errorclass), ", which is a code and not a class");
  }
  if (const int members = codes().added.at(errorclass).members; members != 0) {
    reject(ErrorClass::kArg, "errorclass is ", name_of(errorclass), ", which still has ", members, " codes");
  }
  codes().remove(errorclass, "errorclass");
}

void remove_error_code(ErrorClass errorcode) {
  const std::lock_guard lock(codes().mutex);
  const ErrorClass error_class = codes().get_added(errorcode, "errorcode").error_class;
  if (error_class == errorcode) {
    reject(ErrorClass::kArg, "errorcode is ", name_of(errorcode), ", which is a class and not a code");
  }
  codes().remove(errorcode, "errorcode");
  codes().count_members(error_class, -1);
}

void remove_error_string(ErrorClass errorcode) {
  const std::lock_guard lock(codes().mutex);
  std::optional<std::string>& text = codes().get_added(errorcode, "errorcode").text;
  if (!text) {
    reject(ErrorClass::kArg, "errorcode is ", name_of(errorcode), ", which has no string");
  }
  text.reset();
}

}  // namespace weft::mpi
