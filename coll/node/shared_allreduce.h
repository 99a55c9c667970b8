#pragma once

#include "coll/node/board.h"

namespace weft::coll {

// Allreduce of host buffers through a board. Both combine the operands in rank order, so a result depends on
// neither the size nor the rank. Both return after one round, with the output untouched, if the board finds
// that the ranks' residences differ.

// Every rank reads every input. The input fits one of the board's buffers.
Status one_shot_allreduce(Board& board, const Collective& call);
// Every rank reduces its share and passes the result back. The input is not empty.
Status two_shot_allreduce(Board& board, const Collective& call);

}  // namespace weft::coll
