#include "tools/weft/arena.h"

namespace weft::tools {
namespace {

using coll::Method;

class HostArena final : public Arena {
 public:
  explicit HostArena(coll::Team& team) : team_(team) {}

  Result<std::vector<Method>> enter(Problem& problem) override {
    WEFT_TRY(run(problem, {}, 1));
    const std::vector<Problem::Word> expected = problem.output;
    const std::string_view built_in = team_.last_path();
    std::vector<Method> methods(1);
    for (const Method method : team_.methods_for(problem.call_on_host(0))) {
      std::ranges::fill(problem.output, 0);
      WEFT_TRY(run(problem, method, 1));
      if (problem.output != expected) {
        return error(Code::kSystem, name_of(problem.kind), " by ", method.name(),
                     " gave another result than the built-in choice");
      }
      if (team_.last_path() != built_in) {
        methods.push_back(method);
      }
    }
    return methods;
  }

  Status run(const Problem& problem, Method method, int calls) override {
    for (int index = 0; index < calls; ++index) {
      WEFT_TRY(team_.run_by(problem.call_on_host(index % team_.size()), method));
    }
    return {};
  }

 private:
  coll::Team& team_;
};

}  // namespace

Result<std::unique_ptr<Arena>> open_host_arena(coll::Team& team) {
  return std::unique_ptr<Arena>(std::make_unique<HostArena>(team));
}

}  // namespace weft::tools
