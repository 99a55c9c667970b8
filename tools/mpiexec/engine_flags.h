#pragma once

#include "tools/mpiexec/layout.h"

namespace weft::launcher {

// What makes an engine start the job's ranks on their hosts, and leave all else to Weft.
std::vector<std::string> engine_flags(Engine engine, const Options& options, const Layout& layout);

}  // namespace weft::launcher
