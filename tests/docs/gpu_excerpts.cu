// The manual's excerpts that need a GPU, each amid what it takes for granted and a check. For 2 ranks.

#include <mpi-ext.h>

#include <weft/device.cuh>

#include "examples/gpu_array.h"
#include "tests/docs/require.h"
#include "tests/gpusim/counters.h"

namespace {

constexpr int blocks = 1;
constexpr int threads = 4;
int rank;
int other;

// The grid's rows are a halo, a top row, a bottom row and a halo.
__global__ void relax(double* grid) {
  grid[threads + threadIdx.x] += grid[threadIdx.x];
  grid[2 * threads + threadIdx.x] += grid[3 * threads + threadIdx.x];
}

void exchange_halos(MPI_Comm comm, cudaStream_t stream) {
  const int steps = 2;
  const int width = threads;
  const int up = other;
  const int down = other;
  const GpuArray<double> cells(std::vector<double>(4 * width, 1 + rank));
  double* const grid = cells.data();
  double* const above = grid;
  double* const top = grid + width;
  double* const bottom = grid + 2 * width;
  double* const below = grid + 3 * width;

  MPIX_Prepare_stream(stream);
  for (int step = 0; step < steps; ++step) {
    relax<<<blocks, threads, 0, stream>>>(grid);
    MPIX_Sendrecv_on_stream(top, width, MPI_DOUBLE, up, 0, below, width, MPI_DOUBLE, down, 0, comm, stream);
    MPIX_Sendrecv_on_stream(bottom, width, MPI_DOUBLE, down, 0, above, width, MPI_DOUBLE, up, 0, comm,
                            stream);
  }
  cudaStreamSynchronize(stream);
  MPIX_Check_stream(stream);

  require(cells.to_host() == std::vector<double>(4 * width, 6), "each step has seen the halos of the last");
}

__global__ void update(float* weights, const float* gradients) {
  weights[threadIdx.x] -= gradients[threadIdx.x];
}

void reduce_on_a_stream(MPI_Comm comm, cudaStream_t stream) {
  const int count = threads;
  const GpuArray<float> all_weights(count);
  const GpuArray<float> all_gradients(std::vector<float>(count, 1 + rank));
  float* const weights = all_weights.data();
  float* const gradients = all_gradients.data();

  MPIX_Allreduce_on_stream(MPI_IN_PLACE, gradients, count, MPI_FLOAT, MPI_SUM, comm, stream);
  update<<<blocks, threads, 0, stream>>>(weights, gradients);
  cudaStreamSynchronize(stream);
  MPIX_Check_stream(stream);

  require(all_weights.to_host() == std::vector<float>(count, -3), "the update has seen the sum");
}

void enqueue_as_in_mpich(cudaStream_t cuda_stream) {
  const int count = 3;
  const int left = other;
  const int right = other;
  const GpuArray<double> sent(std::vector<double>(count, 10 + rank));
  const GpuArray<double> received(count);
  const double* const edge = sent.data();
  double* const halo = received.data();
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPIX_Stream stream = MPIX_STREAM_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Request requests[2];

  MPI_Info_set(info, "type", "cudaStream_t");
  MPIX_Info_set_hex(info, "value", &cuda_stream, sizeof cuda_stream);
  MPIX_Stream_create(info, &stream);
  MPIX_Stream_comm_create(MPI_COMM_WORLD, stream, &comm);
  MPIX_Irecv_enqueue(halo, count, MPI_DOUBLE, left, 0, comm, &requests[0]);
  MPIX_Isend_enqueue(edge, count, MPI_DOUBLE, right, 0, comm, &requests[1]);
  MPIX_Waitall_enqueue(2, requests, MPI_STATUSES_IGNORE);

  check(cudaStreamSynchronize(cuda_stream));
  require(received.to_host() == std::vector<double>(count, 10 + other), "the edge has come");
  MPI_Comm_free(&comm);
  MPIX_Stream_free(&stream);
  MPI_Info_free(&info);
}

__global__ void solve(weft::device::Window<float> halo) {
  const int own = halo.team().rank().value;
  halo.put_value(weft::Rank{1 - own}, threadIdx.x, 10.0F + own);
}

void put_from_a_kernel(MPI_Comm comm) {
  const GpuArray<float> memory(threads);
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create(memory.data(), threads * sizeof(float), sizeof(float), MPI_INFO_NULL, comm, &win);

  weft::device::Window<float> halo;
  MPIX_Win_get_kernel_handle(win, /*signal_count=*/2, /*time_limit=*/10.0, MPIX_KERNEL_HANDLE_VERSION,
                             sizeof halo, &halo);
  solve<<<blocks, threads>>>(halo);
  cudaDeviceSynchronize();
  MPIX_Win_check_kernels(win);

  MPI_Win_free(&win);
  require(memory.to_host() == std::vector<float>(threads, 10 + other), "the other kernel's values have come");
}

void count_copies() {
  const int count = 8;
  const GpuArray<float> ones(std::vector<float>(count, 1));
  const GpuArray<float> sums(count);
  const float* const input = ones.data();
  float* const output = sums.data();
  MPI_Allreduce(input, output, count, MPI_FLOAT, MPI_MAX, MPI_COMM_WORLD);  // the first one sets the team up

  const auto before = weft::gpusim::read_counters();
  MPI_Allreduce(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  if (const auto after = weft::gpusim::read_counters()) {
    require(after->bytes_device_to_host == before->bytes_device_to_host, "the data stays on the GPUs");
  }

  require(sums.to_host() == std::vector<float>(count, 2), "the sum is right");
}

}  // namespace

int main() {
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  other = 1 - rank;
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  exchange_halos(MPI_COMM_WORLD, stream);
  reduce_on_a_stream(MPI_COMM_WORLD, stream);
  enqueue_as_in_mpich(stream);
  put_from_a_kernel(MPI_COMM_WORLD);
  count_copies();
  std::printf("rank %d has run them all\n", rank);
  MPI_Finalize();
}
