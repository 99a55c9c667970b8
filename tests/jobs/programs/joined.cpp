// For the clients of 'weft join'.

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "tests/jobs/programs/program.h"

namespace weft::test {
namespace {

int attribute_of(MPI_Comm comm, int keyval) {
  int* value = nullptr;
  int is_set = 0;
  MPI_Comm_get_attr(comm, keyval, static_cast<void*>(&value), &is_set);
  require(is_set == 1);
  return *value;
}

void show_place(const Arguments& /*arguments*/) {
  const int rank = start();
  std::string line =
      "rank " + std::to_string(rank) + " of " + std::to_string(sum_over(MPI_COMM_WORLD, 1)) + ':';
  for (const int keyval :
       {IMPI_CLIENT_COLOR, IMPI_CLIENT_SIZE, IMPI_HOST_COLOR, IMPI_HOST_SIZE, MPI_TAG_UB}) {
    line += ' ' + std::to_string(attribute_of(MPI_COMM_WORLD, keyval));
  }
  say(line);
  MPI_Finalize();
}

// As the kernel counts them.
long bytes_received_over_tcp() {
  long total = 0;
  for (int descriptor = 0; descriptor < 1024; ++descriptor) {
    tcp_info info{};
    socklen_t length = sizeof(info);
    if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &length) == 0) {
      total += static_cast<long>(info.tcpi_bytes_received);
    }
  }
  return total;
}

// Prints how many times a rank's data has crossed between the clients, all of which are one node.
void count_crossings(const Arguments& /*arguments*/) {
  const int rank = start();
  const int last = size_of(MPI_COMM_WORLD) - 1;
  std::vector<int> own(kLargeCount, 1);
  std::vector<int> all(own.size() * (last + 1));
  const auto measure = [&](const std::string& name, const auto& collective) {
    long bytes = -bytes_received_over_tcp();
    MPI_Barrier(MPI_COMM_WORLD);
    collective();
    MPI_Barrier(MPI_COMM_WORLD);
    bytes += bytes_received_over_tcp();
    MPI_Allreduce(MPI_IN_PLACE, &bytes, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) {
      say(name + ' ' + std::to_string(static_cast<double>(bytes) / (sizeof(int) * kLargeCount)));
    }
  };
  int* in = own.data();
  int* out = all.data();
  measure("bcast", [&] { MPI_Bcast(in, kLargeCount, MPI_INT, last, MPI_COMM_WORLD); });
  measure("reduce", [&] { MPI_Reduce(in, out, kLargeCount, MPI_INT, MPI_SUM, last, MPI_COMM_WORLD); });
  measure("allreduce", [&] { MPI_Allreduce(in, out, kLargeCount, MPI_INT, MPI_SUM, MPI_COMM_WORLD); });
  measure("allgather",
          [&] { MPI_Allgather(in, kLargeCount, MPI_INT, out, kLargeCount, MPI_INT, MPI_COMM_WORLD); });
  measure("gather",
          [&] { MPI_Gather(in, kLargeCount, MPI_INT, out, kLargeCount, MPI_INT, last, MPI_COMM_WORLD); });
  measure("ibcast", [&] {
    MPI_Request request;
    MPI_Ibcast(in, kLargeCount, MPI_INT, last, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  });
  MPI_Finalize();
}

}  // namespace

Programs joined_programs() {
  return {{"show-place", show_place}, {"count-crossings", count_crossings}};
}

}  // namespace weft::test
