#pragma once

namespace weft::test {

// Looks for stale data, which a missing fence or barrier lets through only now and then, and only on a real
// GPU. The simulator gets a few calls. It needs start_cuda_for_local_teams().
void no_call_of_a_long_queue_reads_stale_data();

}  // namespace weft::test
