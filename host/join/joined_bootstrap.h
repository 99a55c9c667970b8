#pragma once

#include "host/bootstrap/bootstrap.h"
#include "host/settings/settings.h"

namespace weft::joining {

// Makes the launcher's job a client of the server that the settings name, and gives the bootstrap of the
// whole. The settings get the agreed terms. It is collective over all clients, but only the first rank of
// each meets a failure.
Result<std::shared_ptr<Bootstrap>> join_clients(std::shared_ptr<Bootstrap> launcher, Settings& settings);

}  // namespace weft::joining
