// A job on several nodes is handed over to a launcher that the cluster has. That engine starts this program
// again in the place of each rank, with the user's whole command line, and so need understand none of it:
//
//   mpiexec WORDS  --exec-->  engine  --starts-->  mpiexec --as-rank ENGINE WORDS  --exec-->  the program

#pragma once

#include "tools/mpiexec/failure.h"
#include "tools/mpiexec/layout.h"

namespace weft::launcher {

constexpr std::string_view kAsRank = "--as-rank";

struct FoundEngine {
  Engine kind = Engine::kOwn;
  std::string path;
};

Result<FoundEngine> choose_engine(const Options& options, const Layout& layout);

// Returns only if it fails. `words` is the command line that gave `options`.
Failure hand_over(const FoundEngine& engine, const Options& options, const Layout& layout,
                  std::span<const std::string> words);

}  // namespace weft::launcher
