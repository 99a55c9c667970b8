#pragma once

#include <sys/types.h>

#include <vector>

namespace weft::launcher {

// Makes orphans below this process its children, so that neither a double fork nor setsid hides one.
void adopt_orphans();

// Whether any child exists, running or not yet reaped.
bool has_children();

// The processes below this one, leaving out those in `spared` and all below them.
std::vector<pid_t> descendants(const std::vector<pid_t>& spared = {});

// Kills and reaps the descendants, again and again, since they may be forking.
void kill_descendants(const std::vector<pid_t>& spared = {});

}  // namespace weft::launcher
