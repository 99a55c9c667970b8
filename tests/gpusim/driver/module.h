#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tests/gpusim/driver/allocation.h"
#include "tests/gpusim/interpreter/program.h"

namespace weft::gpusim {

struct Module {
  Context* context = nullptr;
  std::string text;
  ptx::Module syntax;
  GlobalAddresses globals;
  std::vector<AllocationPointer> variables;
  std::unordered_map<std::string_view, CUfunction> kernels;  // those that were asked for
};

class Kernel {
 public:
  Kernel(std::shared_ptr<Module> module, const ptx::Function& syntax)
      : module_(std::move(module)), syntax_(syntax) {}

  const Module& module() const { return *module_; }
  const ptx::Function& syntax() const { return syntax_; }
  std::uint64_t most_threads() const { return syntax_.most_threads.value_or(kThreadsPerBlock); }
  // Decodes the kernel on first use, and ends the process if it has an unknown instruction.
  const Program& program();

 private:
  std::shared_ptr<Module> module_;
  const ptx::Function& syntax_;
  std::optional<Program> program_;
};

std::shared_ptr<Kernel> find_kernel(CUfunction handle);

// Runs a launch to its end, without the driver's mutex. A fault goes to the kernel's context.
void run_kernel(std::shared_ptr<Kernel> kernel, Launch& launch);

void destroy_modules(Context& context);

}  // namespace weft::gpusim
