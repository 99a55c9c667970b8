// An ordinary MPI program: it sums floats over all ranks, from 8 B to 64 MiB, and checks every result.
// It builds with any MPI. For GPU buffers add -DWITH_CUDA and link the CUDA runtime.
//
//   mpicc -O2 allreduce.c -o allreduce

#include <ctype.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef WITH_CUDA
#include <cuda_runtime_api.h>
#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif
#endif

enum { kKiB = 1024, kMiB = 1024 * kKiB, kMinRounds = 3, kMaxRounds = 2000, kPathLength = 128 };
static const double kSecondsPerSize = 0.2;

static int rank;
static int ranks;
static bool on_gpu;

typedef struct {
  float* data;  // what MPI is given
  float* host;  // the same as `data`, or its copy on the host
} Buffer;

static _Noreturn void fail(const char* subject, const char* cause) {
  fprintf(stderr, "allreduce: rank %d: %s: %s\n", rank, subject, cause);
  MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  exit(EXIT_FAILURE);
}

#ifdef WITH_CUDA
static void check_cuda(const char* call, cudaError_t result) {
  if (result != cudaSuccess) {
    fail(call, cudaGetErrorString(result));
  }
}

// Writes the GPU's name to `text`, or else why this rank cannot use one.
static bool select_gpu(char* text, size_t capacity) {
  int count = 0;
  const cudaError_t result = cudaGetDeviceCount(&count);
  if (result != cudaSuccess || count == 0) {
    int driver_version = 0;
    cudaDriverGetVersion(&driver_version);
    const char* cause = driver_version == 0 ? "no NVIDIA driver" : cudaGetErrorString(result);
    snprintf(text, capacity, "found no GPU: %s", cause);
    return false;
  }
  check_cuda("cudaSetDevice", cudaSetDevice(rank % count));
#if defined(MPIX_CUDA_AWARE_SUPPORT) || defined(MPIX_GPU_SUPPORT_CUDA)
  if (!MPIX_Query_cuda_support()) {
    snprintf(text, capacity, "this MPI library does not take GPU buffers");
    return false;
  }
#endif
  struct cudaDeviceProp properties;
  check_cuda("cudaGetDeviceProperties", cudaGetDeviceProperties(&properties, rank % count));
  snprintf(text, capacity, "%s", properties.name);
  return true;
}

static float* allocate_on_gpu(size_t size_bytes) {
  void* data = NULL;
  check_cuda("cudaMalloc", cudaMalloc(&data, size_bytes));
  return data;
}

static void free_on_gpu(float* data) {
  check_cuda("cudaFree", cudaFree(data));
}

static void copy(float* target, const float* source, int count) {
  check_cuda("cudaMemcpy", cudaMemcpy(target, source, count * sizeof(float), cudaMemcpyDefault));
  // MPI knows nothing of streams: the data must have landed before it is called.
  check_cuda("cudaDeviceSynchronize", cudaDeviceSynchronize());
}
#else
static bool select_gpu(char* text, size_t capacity) {
  snprintf(text, capacity, "this program was built without CUDA");
  return false;
}
#endif

// GPU buffers only if every rank has a GPU.
static void choose_memory(void) {
  char text[320];
  const int has_gpu = select_gpu(text, sizeof text);
  int all_have_gpus = 0;
  MPI_Allreduce(&has_gpu, &all_have_gpus, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  on_gpu = all_have_gpus;
  if (rank == 0) {
    const char* detail = has_gpu && !on_gpu ? "another rank cannot use a GPU" : text;
    printf("Buffers: %s memory (%s)\n\n", on_gpu ? "GPU" : "host", detail);
  }
}

static Buffer create_buffer(size_t size_bytes) {
  Buffer buffer = {.host = malloc(size_bytes)};
  if (buffer.host == NULL) {
    fail("malloc", "out of memory");
  }
  buffer.data = buffer.host;
#ifdef WITH_CUDA
  if (on_gpu) {
    buffer.data = allocate_on_gpu(size_bytes);
  }
#endif
  return buffer;
}

static void destroy_buffer(Buffer buffer) {
#ifdef WITH_CUDA
  if (on_gpu) {
    free_on_gpu(buffer.data);
  }
#endif
  free(buffer.host);
}

// Small integers, so that sums are exact; they change with `stamp`, so that an old result is noticed.
static int value_at(int index, int stamp) {
  return (index + stamp) % 251;
}

static void write_input(Buffer input, int count, int stamp) {
  for (int index = 0; index < count; ++index) {
    input.host[index] = (float)(value_at(index, stamp) + rank);
  }
#ifdef WITH_CUDA
  if (on_gpu) {
    copy(input.data, input.host, count);
  }
#endif
}

static void check_output(Buffer output, int count, int stamp) {
#ifdef WITH_CUDA
  if (on_gpu) {
    copy(output.host, output.data, count);
  }
#endif
  const int sum_of_ranks = ranks * (ranks - 1) / 2;
  for (int index = 0; index < count; ++index) {
    const float expected = (float)(ranks * value_at(index, stamp) + sum_of_ranks);
    if (output.host[index] != expected) {
      char text[128];
      snprintf(text, sizeof text, "element %d of %d is %g, not %g", index, count, output.host[index],
               expected);
      fail("wrong sum", text);
    }
  }
}

// Weft names the path of a communicator's last collective in its info. Other libraries leave `path` alone.
static void read_last_path(char path[kPathLength]) {
  MPI_Info info;
  int found = 0;
  MPI_Comm_get_info(MPI_COMM_WORLD, &info);
#if MPI_VERSION >= 4
  int capacity = kPathLength;
  MPI_Info_get_string(info, "weft_last_path", &capacity, path, &found);
#else
  MPI_Info_get(info, "weft_last_path", kPathLength - 1, path, &found);
#endif
  MPI_Info_free(&info);
}

static int compare_doubles(const void* left, const void* right) {
  const double difference = *(const double*)left - *(const double*)right;
  return (difference > 0) - (difference < 0);
}

// Returns the median time of one allreduce on the slowest rank.
static double time_allreduce(Buffer input, Buffer output, int count, char path[kPathLength]) {
  static int stamp;
  double samples[kMaxRounds];
  int rounds = 0;
  bool time_is_up = false;
  const double deadline = MPI_Wtime() + kSecondsPerSize;
  while (rounds < kMinRounds || (!time_is_up && rounds < kMaxRounds)) {
    write_input(input, count, ++stamp);
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    MPI_Allreduce(input.data, output.data, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    const double end = MPI_Wtime();
    if (rounds == 0) {
      read_last_path(path);
    }
    check_output(output, count, stamp);

    double slowest[2] = {end - start, end - deadline};
    MPI_Allreduce(MPI_IN_PLACE, slowest, 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    samples[rounds++] = slowest[0];
    time_is_up = slowest[1] > 0;
  }
  qsort(samples, rounds, sizeof(double), compare_doubles);
  return samples[rounds / 2];
}

static void print_row(size_t size_bytes, double seconds, const char* path) {
  if (size_bytes % kMiB == 0) {
    printf("%7zu MiB", size_bytes / kMiB);
  } else if (size_bytes % kKiB == 0) {
    printf("%7zu KiB", size_bytes / kKiB);
  } else {
    printf("%7zu B  ", size_bytes);
  }
  printf("  %12.2f  %16.3f  %s\n", seconds * 1e6, (double)size_bytes / seconds / 1e9, path);
  fflush(stdout);
}

static void run_sizes(size_t largest_bytes) {
  const Buffer input = create_buffer(largest_bytes);
  const Buffer output = create_buffer(largest_bytes);
  if (rank == 0) {
    printf("%11s  %12s  %16s  %s\n", "size", "latency (us)", "bandwidth (GB/s)", "path");
  }
  size_t size_bytes = 1;
  while (size_bytes < largest_bytes) {
    size_bytes = 8 * size_bytes < largest_bytes ? 8 * size_bytes : largest_bytes;
    char path[kPathLength] = "-";
    const double seconds = time_allreduce(input, output, (int)(size_bytes / sizeof(float)), path);
    if (rank == 0) {
      print_row(size_bytes, seconds, path);
    }
  }
  destroy_buffer(input);
  destroy_buffer(output);
}

// Returns 0 for anything but a whole number of floats from 8 B to 4 GiB.
static size_t parse_size(const char* text) {
  char* suffix = NULL;
  const size_t number = strtoull(text, &suffix, 10);
  const size_t unit = strcmp(suffix, "M") == 0 ? kMiB : strcmp(suffix, "K") == 0 ? kKiB : 1;
  if (!isdigit((unsigned char)text[0]) || (unit == 1 && *suffix != '\0') || number > 4096UL * kMiB / unit) {
    return 0;
  }
  const size_t size_bytes = number * unit;
  return size_bytes >= 8 && size_bytes % sizeof(float) == 0 ? size_bytes : 0;
}

static const char kUsage[] =
    "usage: allreduce [LARGEST SIZE]: a multiple of 4 bytes from 8 to 4096M, such as 64K\n";

int main(int argc, char** argv) {
  if (argc == 2 && strcmp(argv[1], "--help") == 0) {
    printf("%s\nTimes and checks sums over all ranks, from 8 B up to that size; the default is 64M.\n\n",
           kUsage);
    puts("example: mpiexec -n 2 allreduce 1M");
    return 0;
  }
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  const size_t largest_bytes = parse_size(argc > 1 ? argv[1] : "64M");
  if (argc > 2 || largest_bytes == 0) {
    if (rank == 0) {
      fputs(kUsage, stderr);
    }
    MPI_Finalize();
    return 2;
  }

  if (rank == 0) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    MPI_Get_library_version(version, &length);
    printf("Library: %.*s\nRanks:   %d\n", (int)strcspn(version, "\n"), version, ranks);
  }
  choose_memory();
  run_sizes(largest_bytes);
  if (rank == 0) {
    printf("\nAll results are correct.\n");
  }
  MPI_Finalize();
  return 0;
}
