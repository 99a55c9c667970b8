// The real ring and inbox, with two cells, as programs for the checker.
#pragma once

#include "tests/model/checker.h"

namespace weft::model {

// One writer that copies, reserves, shrinks and abandons messages, until cells and data have wrapped.
Scenario ring_scenario();
// One writer of messages that share cells.
Scenario series_scenario();
// Two writers that take turns. A third comes after them and must find the inbox in order.
Scenario inbox_scenario(int messages_of_each, bool writers_die);

}  // namespace weft::model
