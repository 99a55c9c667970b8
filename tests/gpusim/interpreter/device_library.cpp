#include "tests/gpusim/interpreter/device_library.h"

#include <cstdio>
#include <cstring>
#include <string>

#include "host/base/text.h"
#include "tests/gpusim/interpreter/access.h"

namespace weft::gpusim {
namespace {

// One lane's view of a call. The step's inputs are the local addresses of the arguments, then of the result.
class Call {
 public:
  Call(Warp& warp, const Instruction& instruction, int lane)
      : warp_(warp), instruction_(instruction), lane_(lane) {}

  template <class T>
  T& parameter(std::size_t index) const {
    return *reinterpret_cast<T*>(warp_.local_memory(lane_) + warp_.input(instruction_.inputs[index])[0]);
  }

  template <class T>
  T read(std::uint64_t address) const {
    T value;
    std::memcpy(
        &value,
        Access(warp_, instruction_, ptx::Space::kGeneric, sizeof value, Access::kRead).locate(lane_, address),
        sizeof value);
    return value;
  }

  // Reads from printf's list of values, and moves `address` on.
  template <class T>
  T read_next(std::uint64_t& address) const {
    address = (address + sizeof(T) - 1) / sizeof(T) * sizeof(T) + sizeof(T);
    return read<T>(address - sizeof(T));
  }

  std::string read_string(std::uint64_t address) const {
    std::string text;
    while (const char character = read<char>(address++)) {
      text += character;
    }
    return text;
  }

 private:
  Warp& warp_;
  const Instruction& instruction_;
  int lane_;
};

void print_value(const Call& call, const std::string& conversion, std::uint64_t& values) {
  if (conversion.back() == 's') {
    std::printf(conversion.c_str(), call.read_string(call.read_next<std::uint64_t>(values)).c_str());
  } else if (std::strchr("aAeEfFgG", conversion.back()) != nullptr) {
    std::printf(conversion.c_str(), call.read_next<double>(values));
  } else if (conversion.find_first_of("lzp") != std::string::npos) {
    std::printf(conversion.c_str(), call.read_next<std::uint64_t>(values));
  } else {
    std::printf(conversion.c_str(), call.read_next<int>(values));
  }
}

// Returns the number of values that it printed.
int print_formatted(const Call& call) {
  const std::string format = call.read_string(call.parameter<std::uint64_t>(0));
  std::uint64_t values = call.parameter<std::uint64_t>(1);
  int count = 0;
  for (std::size_t position = 0; position < format.size(); ++position) {
    const std::size_t end =
        format[position] == '%' ? format.find_first_not_of("0123456789+-#. hlz", position + 1) : 0;
    if (end == 0 || end == std::string::npos) {
      std::putchar(format[position]);
      continue;
    }
    if (std::strchr("aAcdeEfFgGiopsuxX", format[end]) != nullptr) {
      print_value(call, format.substr(position, end + 1 - position), values);
      ++count;
    } else {
      std::putchar(format[end]);
    }
    position = end;
  }
  return count;
}

void print(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  for_each_lane(lanes, [&](int lane) {
    const Call call(warp, instruction, lane);
    call.parameter<int>(2) = print_formatted(call);
  });
  std::fflush(stdout);
}

void fail_assertion(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const int lane = std::countr_zero(lanes);
  const Call call(warp, instruction, lane);
  warp.fail(Fault::kAssertion, lane,
            concat(call.read_string(call.parameter<std::uint64_t>(1)), ':', call.parameter<std::uint32_t>(2),
                   ": assertion failed: ", call.read_string(call.parameter<std::uint64_t>(0))));
}

}  // namespace

void emit_library_call(Translation& translation, std::string_view name,
                       const std::vector<ptx::Operand>& results, const std::vector<ptx::Operand>& arguments) {
  const auto input = [&](const ptx::Operand& operand) { return translation.input(operand); };
  if (name == "vprintf" && arguments.size() == 2 && results.size() == 1) {
    translation.emit(print, {}, {input(arguments[0]), input(arguments[1]), input(results[0])});
  } else if (name == "__assertfail" && arguments.size() == 5) {
    translation.emit(fail_assertion, {}, {input(arguments[0]), input(arguments[1]), input(arguments[2])});
  } else {
    throw ptx::Error(concat("a call of ", name, ", which has no body in the module"));
  }
}

}  // namespace weft::gpusim
