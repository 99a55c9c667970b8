#pragma once

namespace weft::tools {

// Checks what on this machine stops jobs or slows them down, and says how to fix it. False if something is
// amiss.
bool check_machine();

}  // namespace weft::tools
