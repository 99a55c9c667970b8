#include "mpi_shim/rules/environment.h"

#include <sys/utsname.h>

#include <bit>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <unordered_set>

#include "host/base/bytes.h"
#include "mpi_shim/rules/info.h"
#include "mpi_shim/rules/process.h"

namespace weft::mpi {
namespace {

// What MPI_Alloc_mem has handed out.
std::unordered_set<void*>& allocations() {
  static auto* const addresses = new std::unordered_set<void*>;  // outlives exit handlers
  return *addresses;
}

}  // namespace

void get_library_version(TextOut version, Integer& resultlen) {
  resultlen = version.assign(concat("Weft ", runtime::version()));
}

void get_processor_name(TextOut name, Integer& resultlen) {
  utsname system{};
  if (uname(&system) != 0) {
    check(errno_error("uname"));
  }
  resultlen = name.assign(system.nodename);
}

double wtime() noexcept {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double wtick() noexcept {
  timespec resolution{};
  clock_getres(CLOCK_MONOTONIC, &resolution);
  const auto tick = std::chrono::seconds(resolution.tv_sec) + std::chrono::nanoseconds(resolution.tv_nsec);
  return std::chrono::duration<double>(tick).count();
}

// It exists for profilers to intercept.
void pcontrol(Integer /*level*/) {}

void get_fortran_info(std::span<const std::string_view> lacked_types, InfoHandle& info) {
  Info facts{{"mpi_logical_size", "4"},
             {"mpi_integer_size", "4"},
             {"mpi_real_size", "4"},
             {"mpi_double_precision_size", "8"}};
  for (const char* type : {"logical1", "logical2", "logical4", "logical8", "logical16", "integer1",
                           "integer2", "integer4", "integer8", "integer16", "real2", "real4", "real8",
                           "real16", "complex4", "complex8", "complex16", "complex32", "double_complex"}) {
    const bool is_lacked = std::find(lacked_types.begin(), lacked_types.end(), type) != lacked_types.end();
    facts.emplace_back(concat("mpi_", type, "_supported"), is_lacked ? "false" : "true");
  }
  info = make_info(std::move(facts));
}

void set_fortran_info(InfoHandle /*info*/) {
  reject(ErrorClass::kAbi, "Weft's Fortran types are those of gfortran, and cannot be set");
}

void get_fortran_booleans(Integer logical_size, void* logical_true, void* logical_false, Integer& is_set) {
  if (logical_size <= 0 || logical_size > 16 ||
      !std::has_single_bit(static_cast<std::size_t>(logical_size))) {
    reject_value(ErrorClass::kArg, "logical_size", logical_size, "which is not 1, 2, 4, 8 or 16");
  }
  std::memset(non_null(logical_false, "logical_false"), 0, static_cast<std::size_t>(logical_size));
  std::memset(non_null(logical_true, "logical_true"), 0, static_cast<std::size_t>(logical_size));
  *static_cast<std::uint8_t*>(logical_true) = 1;
  is_set = 1;
}

void set_fortran_booleans(Integer /*logical_size*/, void* /*logical_true*/, void* /*logical_false*/) {
  set_fortran_info(predefined::kInfoNull);
}

void alloc_mem(Integer size, InfoHandle info, void* baseptr) {
  process();
  non_null(baseptr, "baseptr");
  check_hints(info);
  check_not_negative(size, "size");
  void* memory = nullptr;
  if (posix_memalign(&memory, kCacheLineBytes, static_cast<std::size_t>(std::max<Integer>(size, 1))) != 0) {
    reject_value(ErrorClass::kNoMem, "size", size, "which is more than the system will allocate (",
                 kMemoryRemedy, ')');
  }
  allocations().insert(memory);
  *static_cast<void**>(baseptr) = memory;
}

void free_mem(void* base) {
  process();
  if (base != nullptr && allocations().erase(base) == 0) {
    reject(ErrorClass::kBase, "base is ", base, ", which was freed or did not come from MPI_Alloc_mem");
  }
  std::free(base);
}

}  // namespace weft::mpi
