// Laplace's equation by Jacobi iteration on several GPUs. The grid is cut into tiles in both directions, and
// each rank sweeps one tile. Neighbours swap their edges straight from GPU memory: a row is contiguous, and a
// column is a strided datatype. At the end, rank 0 solves the whole grid alone and compares every bit.
//
//   WEFT_CXX=nvcc mpicxx -O2 -cudart shared jacobi.cu -o jacobi

#include <mpi.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

#include "command_line.h"

namespace {

constexpr const char* kHelp = R"(usage: jacobi [ROWS COLUMNS SWEEPS]

Solves Laplace's equation on a grid of GPUs with MPI, and compares with the result of one GPU.

example: mpiexec -n 4 --gpu-per-rank jacobi 2000 3000 200
)";

struct Problem {
  int rows;
  int columns;
  int sweeps;
};

// A rank's part of the grid. In memory it has a halo, one cell wide, on every side.
struct Tile {
  int first_row;
  int rows;
  int first_column;
  int columns;

  __host__ __device__ int width() const { return columns + 2; }
  // Rows and columns count from 0 within the tile, so the halo starts at -1.
  __host__ __device__ size_t at(int row, int column) const {
    return size_t(row + 1) * width() + (column + 1);
  }
  size_t cells() const { return size_t(rows + 2) * width(); }
};

[[noreturn]] void fail(const char* cause) {
  std::fprintf(stderr, "jacobi: %s\n", cause);
  MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  std::exit(EXIT_FAILURE);
}

void check(cudaError_t result) {
  if (result != cudaSuccess) {
    fail(cudaGetErrorString(result));
  }
}

__global__ void sweep(Tile tile, const double* now, double* next) {
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < tile.rows && column < tile.columns) {
    next[tile.at(row, column)] = 0.25 * (now[tile.at(row - 1, column)] + now[tile.at(row + 1, column)] +
                                         now[tile.at(row, column - 1)] + now[tile.at(row, column + 1)]);
  }
}

// The halo at the grid's rim keeps these values. They are rough, so that a stale edge shows after one sweep.
double* starting_values(const Tile& tile) {
  std::vector<double> values(tile.cells());
  for (int row = -1; row <= tile.rows; ++row) {
    for (int column = -1; column <= tile.columns; ++column) {
      const long y = tile.first_row + row + 1;
      const long x = tile.first_column + column + 1;
      values[tile.at(row, column)] = (x * x + 37 * y * y + x * y) % 101 / 7.0;
    }
  }
  double* on_gpu = nullptr;
  check(cudaMalloc(&on_gpu, tile.cells() * sizeof(double)));
  check(cudaMemcpy(on_gpu, values.data(), tile.cells() * sizeof(double), cudaMemcpyHostToDevice));
  return on_gpu;
}

// Returns the tile's final values, in GPU memory.
template <class FillHalo>
double* relax(const Tile& tile, int sweeps, FillHalo fill_halo) {
  double* now = starting_values(tile);
  double* next = starting_values(tile);
  const dim3 threads(32, 8);
  const dim3 blocks((tile.columns + threads.x - 1) / threads.x, (tile.rows + threads.y - 1) / threads.y);
  for (int done = 0; done < sweeps; ++done) {
    sweep<<<blocks, threads>>>(tile, now, next);
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());  // MPI knows nothing of streams
    fill_halo(next);
    std::swap(now, next);
  }
  check(cudaFree(next));
  return now;
}

// Lays the ranks out in two dimensions.
MPI_Comm make_grid() {
  int ranks = 0;
  int shape[2] = {0, 0};
  const int periodic[2] = {0, 0};
  MPI_Comm grid;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Dims_create(ranks, 2, shape);
  MPI_Cart_create(MPI_COMM_WORLD, 2, shape, periodic, 0, &grid);
  return grid;
}

Tile tile_of(int rank, MPI_Comm grid, const Problem& problem) {
  int shape[2];
  int periodic[2];
  int place[2];
  MPI_Cart_get(grid, 2, shape, periodic, place);
  MPI_Cart_coords(grid, rank, 2, place);
  if (problem.rows < shape[0] || problem.columns < shape[1]) {
    fail("the grid is too small for this many ranks");
  }
  const auto row = [&](long part) { return int(part * problem.rows / shape[0]); };
  const auto column = [&](long part) { return int(part * problem.columns / shape[1]); };
  return {row(place[0]), row(place[0] + 1) - row(place[0]), column(place[1]),
          column(place[1] + 1) - column(place[1])};
}

// `rows` runs of `columns` cells, in memory whose rows are `width` cells apart.
MPI_Datatype block_type(int rows, int columns, int width) {
  MPI_Datatype type;
  MPI_Type_vector(rows, columns, width, MPI_DOUBLE, &type);
  MPI_Type_commit(&type);
  return type;
}

// One side of a tile. At the grid's rim the neighbour is MPI_PROC_NULL.
struct Side {
  int neighbour;
  MPI_Datatype type;
  size_t edge;  // where the cells start that the neighbour needs
  size_t halo;  // where the neighbour's go
};

void swap_edges(double* values, const Side (&sides)[4], MPI_Comm grid) {
  MPI_Request requests[8];
  MPI_Request* request = requests;
  for (const Side& side : sides) {
    MPI_Irecv(values + side.halo, 1, side.type, side.neighbour, 0, grid, request++);
    MPI_Isend(values + side.edge, 1, side.type, side.neighbour, 0, grid, request++);
  }
  MPI_Waitall(8, requests, MPI_STATUSES_IGNORE);
}

// Sweeps a tile in step with its neighbours.
double* relax_together(const Tile& tile, int sweeps, MPI_Comm grid) {
  int up, down, left, right;
  MPI_Cart_shift(grid, 0, 1, &up, &down);
  MPI_Cart_shift(grid, 1, 1, &left, &right);
  MPI_Datatype row = block_type(1, tile.columns, tile.width());
  MPI_Datatype column = block_type(tile.rows, 1, tile.width());
  const Side sides[4] = {{up, row, tile.at(0, 0), tile.at(-1, 0)},
                         {down, row, tile.at(tile.rows - 1, 0), tile.at(tile.rows, 0)},
                         {left, column, tile.at(0, 0), tile.at(0, -1)},
                         {right, column, tile.at(0, tile.columns - 1), tile.at(0, tile.columns)}};
  double* result = relax(tile, sweeps, [&](double* values) { swap_edges(values, sides, grid); });
  MPI_Type_free(&row);
  MPI_Type_free(&column);
  return result;
}

// Receives every rank's tile into its place in the whole grid.
std::vector<double> collect(const Problem& problem, MPI_Comm grid) {
  int ranks = 0;
  MPI_Comm_size(grid, &ranks);
  std::vector<double> whole(size_t(problem.rows) * problem.columns);
  for (int source = 0; source < ranks; ++source) {
    const Tile tile = tile_of(source, grid, problem);
    double* corner = &whole[size_t(tile.first_row) * problem.columns + tile.first_column];
    MPI_Datatype place = block_type(tile.rows, tile.columns, problem.columns);
    MPI_Recv(corner, 1, place, source, 1, grid, MPI_STATUS_IGNORE);
    MPI_Type_free(&place);
  }
  return whole;
}

// Rank 0 gets the solution, in host memory.
std::vector<double> solve_together(const Problem& problem) {
  MPI_Comm grid = make_grid();
  int rank = 0;
  MPI_Comm_rank(grid, &rank);
  const Tile tile = tile_of(rank, grid, problem);
  double* values = relax_together(tile, problem.sweeps, grid);

  MPI_Datatype interior = block_type(tile.rows, tile.columns, tile.width());
  MPI_Request sending;
  MPI_Isend(values + tile.at(0, 0), 1, interior, 0, 1, grid, &sending);
  std::vector<double> whole = rank == 0 ? collect(problem, grid) : std::vector<double>();
  MPI_Wait(&sending, MPI_STATUS_IGNORE);

  check(cudaFree(values));
  MPI_Type_free(&interior);
  MPI_Comm_free(&grid);
  return whole;
}

// The reference: the whole grid as one tile on one GPU, with no MPI call.
std::vector<double> solve_alone(const Problem& problem) {
  const Tile tile{0, problem.rows, 0, problem.columns};
  double* values = relax(tile, problem.sweeps, [](double*) {});
  std::vector<double> padded(tile.cells());
  check(cudaMemcpy(padded.data(), values, tile.cells() * sizeof(double), cudaMemcpyDeviceToHost));
  check(cudaFree(values));

  std::vector<double> whole;
  for (int row = 0; row < tile.rows; ++row) {
    whole.insert(whole.end(), &padded[tile.at(row, 0)], &padded[tile.at(row, tile.columns)]);
  }
  return whole;
}

}  // namespace

int main(int argc, char** argv) try {
  const auto sizes = read_sizes(argc, argv, kHelp, {2000, 3000, 200});
  const Problem problem{sizes[0], sizes[1], sizes[2]};
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  // Each rank uses its device 0, which mpiexec --gpu-per-rank makes its own.
  const std::vector<double> together = solve_together(problem);
  if (rank == 0) {
    const std::vector<double> alone = solve_alone(problem);
    if (std::memcmp(together.data(), alone.data(), alone.size() * sizeof(double)) != 0) {
      fail("the result differs from that of one GPU");
    }
    std::printf("%d x %d cells, %d sweeps, %d ranks: equal to the result of one GPU, bit for bit.\n",
                problem.rows, problem.columns, problem.sweeps, ranks);
  }
  MPI_Finalize();
} catch (const std::exception& failure) {
  return report("jacobi", failure);
}
