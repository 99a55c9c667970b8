// Prints what MPI says about GPU memory. The argument is a list of memory kinds to assert.

#include <dlfcn.h>
#include <mpi-ext.h>
#include <stdio.h>

static void print_kinds(const char* owner, MPI_Info info) {
  char supported[MPI_MAX_INFO_VAL + 1] = "unset";
  char asserted[MPI_MAX_INFO_VAL + 1] = "unset";
  int is_set = 0;
  MPI_Info_get(info, "mpi_memory_alloc_kinds", MPI_MAX_INFO_VAL, supported, &is_set);
  MPI_Info_get(info, "mpi_assert_memory_alloc_kinds", MPI_MAX_INFO_VAL, asserted, &is_set);
  printf("%s: %s [%s]\n", owner, supported, asserted);
}

static int cuda_has_started(void) {
  int (*count_devices)(int*) = NULL;
  int count = 0;
  *(void**)&count_devices = dlsym(RTLD_DEFAULT, "cuDeviceGetCount");
  return count_devices != NULL && count_devices(&count) == 0;
}

static int supports(int gpu_type) {
  int is_supported = -1;
  MPIX_GPU_query_support(gpu_type, &is_supported);
  return is_supported;
}

static void print_objects(const char* asserted_kinds) {
  MPI_Info hints;
  MPI_Comm comm;
  MPI_Comm copy;
  MPI_Win win;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "mpi_assert_memory_alloc_kinds", asserted_kinds);
  MPI_Comm_dup_with_info(MPI_COMM_WORLD, hints, &comm);
  MPI_Comm_dup(comm, &copy);
  MPI_Win_create_dynamic(hints, MPI_COMM_WORLD, &win);

  MPI_Info used[3];
  MPI_Comm_get_info(comm, &used[0]);
  MPI_Comm_get_info(copy, &used[1]);
  MPI_Win_get_info(win, &used[2]);
  printf("CUDA has started: %d\n", cuda_has_started());
  const char* const owners[] = {"comm", "its copy", "win"};
  for (int index = 0; index < 3; ++index) {
    print_kinds(owners[index], used[index]);
    MPI_Info_free(&used[index]);
  }
  MPI_Win_free(&win);
  MPI_Comm_free(&copy);
  MPI_Comm_free(&comm);
  MPI_Info_free(&hints);
}

int main(int argc, char** argv) {
  if (argc < 2) {
    printf("before MPI_Init: %d %d\n", MPIX_Query_cuda_support(), supports(MPIX_GPU_SUPPORT_CUDA));
    return 0;
  }
  MPI_Init(NULL, NULL);
  print_objects(argv[1]);
  print_kinds("environment", MPI_INFO_ENV);
  printf("build: %d\n", MPIX_CUDA_AWARE_SUPPORT);
  printf("cuda: %d %d\n", MPIX_Query_cuda_support(), supports(MPIX_GPU_SUPPORT_CUDA));
  printf("others: %d %d %d %d %d\n", MPIX_Query_hip_support(), MPIX_Query_rocm_support(),
         MPIX_Query_ze_support(), supports(MPIX_GPU_SUPPORT_HIP), supports(MPIX_GPU_SUPPORT_ZE));

  int is_supported = 0;
  int error_class = MPI_SUCCESS;
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Error_class(MPIX_GPU_query_support(7, &is_supported), &error_class);
  printf("an unknown type is refused: %d\n", error_class == MPI_ERR_ARG);
  MPI_Finalize();
  return 0;
}
