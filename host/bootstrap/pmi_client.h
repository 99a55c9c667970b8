#pragma once

#include "host/bootstrap/bootstrap.h"

namespace weft {

// False in a program that a rank has started: it does not inherit the rank's socket.
bool launched_through_pmi();

// Speaks PMI-1 on the socket that PMI_FD names.
Result<std::unique_ptr<Bootstrap>> open_pmi_client();

// Reads PMI_process_mapping, such as "(vector,(0,2,4))": from machine 0 on, 2 machines with 4 ranks each.
std::optional<std::vector<int>> parse_process_mapping(std::string_view mapping, int size);

}  // namespace weft
