// Cartesian topologies.

#include <algorithm>
#include <cmath>

#include "mpi_shim/rules/topologies.h"
#include "mpi_shim/rules/topology.h"

namespace weft::mpi {
namespace {

std::vector<int> divisors_of(int number) {
  std::vector<int> divisors;
  for (int divisor = 1; divisor <= number / divisor; ++divisor) {
    if (number % divisor == 0) {
      divisors.push_back(divisor);
      if (divisor != number / divisor) {
        divisors.push_back(number / divisor);
      }
    }
  }
  std::sort(divisors.begin(), divisors.end());
  return divisors;
}

// Writes a number as a product of factors that lie as close together as can be, the largest first.
class Factorizer {
 public:
  Factorizer(int number, std::size_t count)
      : divisors_(divisors_of(number)), trial_(count, 1), best_(count, 1) {
    best_.front() = number;
    search(number, 0, number);
  }

  const std::vector<int>& factors() const { return best_; }

 private:
  static constexpr double kRounding = 1e-3;  // more than that of std::pow

  static int spread(const std::vector<int>& factors) { return factors.front() - factors.back(); }

  // Of two with the same spread, the one whose small factors are larger wins.
  bool trial_is_better() const {
    if (spread(trial_) != spread(best_)) {
      return spread(trial_) < spread(best_);
    }
    return std::lexicographical_compare(best_.rbegin(), best_.rend(), trial_.rbegin(), trial_.rend());
  }

  // Every factor tried is 2 or more, so the depth is at most 31.
  void search(int rest, std::size_t place, int limit) {
    if (rest == 1 && trial_is_better()) {
      best_ = trial_;
    }
    if (rest == 1 || place == trial_.size()) {
      return;
    }
    // The next factor is at least the geometric mean of those to come, and the last at most.
    const double mean = std::pow(rest, 1.0 / static_cast<double>(trial_.size() - place));
    for (const int divisor : divisors_) {
      const int largest = place == 0 ? divisor : trial_.front();
      if (divisor > std::min(limit, rest) || largest - std::floor(mean + kRounding) > spread(best_)) {
        break;
      }
      if (divisor > 1 && divisor + kRounding >= mean && rest % divisor == 0) {
        trial_[place] = divisor;
        search(rest / divisor, place + 1, divisor);
        trial_[place] = 1;
      }
    }
  }

  std::vector<int> divisors_;
  std::vector<int> trial_;
  std::vector<int> best_;
};

void check_dimension_count(Integer ndims) {
  if (ndims < 0) {
    reject_value(ErrorClass::kDims, "ndims", ndims, "which is negative");
  }
}

Grid checked_grid(Integer ndims, const int* dims, const int* periods) {
  check_dimension_count(ndims);
  Grid grid;
  for (const int size : checked_array(dims, ndims, "dims", "ndims")) {
    if (size <= 0) {
      reject(ErrorClass::kDims, "dims[", grid.sizes.size(), "] is ", size, ", but must be 1 or more");
    }
    grid.sizes.push_back(size);
  }
  for (const int period : checked_array(periods, ndims, "periods", "ndims")) {
    grid.periodic.push_back(period != 0 ? 1 : 0);
  }
  return grid;
}

int checked_size(const Grid& grid, const Communicator& parent) {
  Integer product = 1;
  for (const int size : grid.sizes) {
    product *= size;
    if (product > parent.team->size()) {
      reject(ErrorClass::kArg, "dims describes ", product, " ranks or more, but the communicator has ",
             parent.team->size());
    }
  }
  return static_cast<int>(product);
}

std::vector<int> coordinates_of(const Grid& grid, int rank) {
  std::vector<int> coordinates(grid.sizes.size());
  for (std::size_t axis = coordinates.size(); axis-- > 0; rank /= grid.sizes[axis]) {
    coordinates[axis] = rank % grid.sizes[axis];
  }
  return coordinates;
}

// None beyond the edge of an axis that is not periodic.
std::optional<int> wrap(const Grid& grid, std::size_t axis, Integer coordinate) {
  const int size = grid.sizes[axis];
  if (grid.periodic[axis] == 0 && (coordinate < 0 || coordinate >= size)) {
    return std::nullopt;
  }
  return static_cast<int>((coordinate % size + size) % size);
}

int rank_at(const Grid& grid, std::span<const int> coordinates) {
  int rank = 0;
  for (std::size_t axis = 0; axis < coordinates.size(); ++axis) {
    const std::optional<int> coordinate = wrap(grid, axis, coordinates[axis]);
    if (!coordinate) {
      reject(ErrorClass::kArg, "coords[", axis, "] is ", coordinates[axis], ", but that dimension has ",
             grid.sizes[axis], " ranks and is not periodic");
    }
    rank = rank * grid.sizes[axis] + *coordinate;
  }
  return rank;
}

std::span<int> one_per_axis(const Grid& grid, int* data, Integer maxdims, const char* name) {
  if (maxdims < std::ssize(grid.sizes)) {
    reject_value(ErrorClass::kArg, "maxdims", maxdims, "but the topology has ", grid.sizes.size(),
                 " dimensions");
  }
  return checked_array(data, std::ssize(grid.sizes), name, "maxdims");
}

}  // namespace

void dims_create(Integer nnodes, Integer ndims, int* dims) {
  check_dimension_count(ndims);
  if (nnodes <= 0) {
    reject_value(ErrorClass::kArg, "nnodes", nnodes, "but must be 1 or more");
  }
  const std::span<int> sizes = checked_array(dims, ndims, "dims", "ndims");
  auto rest = static_cast<int>(nnodes);
  std::vector<int*> open;
  for (int& size : sizes) {
    if (size == 0) {
      open.push_back(&size);
    } else if (size < 0 || rest % size != 0) {
      reject(ErrorClass::kDims, "dims[", &size - dims, "] is ", size, ", which does not fit ", nnodes,
             " nodes");
    } else {
      rest /= size;
    }
  }
  if (open.empty()) {
    if (rest != 1) {
      reject(ErrorClass::kDims, "dims describes ", nnodes / rest, " nodes, but nnodes is ", nnodes);
    }
    return;
  }
  const Factorizer factorizer(rest, open.size());
  for (std::size_t index = 0; index < open.size(); ++index) {
    *open[index] = factorizer.factors()[index];
  }
}

void cart_create(CommHandle comm_old, Integer ndims, const int* dims, const int* periods, Integer /*reorder*/,
                 CommHandle& comm_cart) {
  comm_cart = {};
  const Communicator& parent = intra_communicator(comm_old, "comm_old");
  const Grid grid = checked_grid(ndims, dims, periods);
  comm_cart = add_with_topology(parent, checked_size(grid, parent), {grid});
}

void cart_map(CommHandle comm, Integer ndims, const int* dims, const int* periods, Integer& newrank) {
  const Communicator& parent = intra_communicator(comm);
  const int rank = parent.team->rank();
  newrank = rank < checked_size(checked_grid(ndims, dims, periods), parent) ? rank : symbol::kUndefined;
}

void cart_sub(CommHandle comm, const int* remain_dims, CommHandle& newcomm) {
  const Grid& grid = topology_of<Grid>(comm);
  const Communicator& parent = communicator(comm);
  const std::span<const int> remains =
      checked_array(remain_dims, std::ssize(grid.sizes), "remain_dims", "ndims");
  Grid kept;
  for (std::size_t axis = 0; axis < remains.size(); ++axis) {
    if (remains[axis] != 0) {
      kept.sizes.push_back(grid.sizes[axis]);
      kept.periodic.push_back(grid.periodic[axis]);
    }
  }

  // The members of one part have the same coordinates on the axes that are dropped.
  const auto part_of = [&](int rank) {
    std::vector<int> coordinates = coordinates_of(grid, rank);
    std::transform(coordinates.begin(), coordinates.end(), remains.begin(), coordinates.begin(),
                   [](int coordinate, int remain) { return remain != 0 ? 0 : coordinate; });
    return coordinates;
  };
  const std::vector<int> own_part = part_of(parent.team->rank());
  std::vector<int> ranks;
  for (int rank = 0; rank < parent.team->size(); ++rank) {
    if (part_of(rank) == own_part) {
      ranks.push_back(rank);
    }
  }
  auto members = std::make_shared<const Group>(parent.team->group()->subset(ranks));
  newcomm = add_communicator(parent.team->subteam(std::move(members)), parent);
  communicator(newcomm).topology = std::make_shared<const Topology>(Topology{std::move(kept)});
}

void cartdim_get(CommHandle comm, Integer& ndims) {
  ndims = std::ssize(topology_of<Grid>(comm).sizes);
}

void cart_get(CommHandle comm, Integer maxdims, int* dims, int* periods, int* coords) {
  const Grid& grid = topology_of<Grid>(comm);
  copy_front(grid.sizes, one_per_axis(grid, dims, maxdims, "dims"));
  copy_front(grid.periodic, one_per_axis(grid, periods, maxdims, "periods"));
  cart_coords(comm, communicator(comm).team->rank(), maxdims, coords);
}

void cart_coords(CommHandle comm, Integer rank, Integer maxdims, int* coords) {
  const Grid& grid = topology_of<Grid>(comm);
  const int node = checked_node(rank, communicator(comm).team->size(), "rank");
  copy_front(coordinates_of(grid, node), one_per_axis(grid, coords, maxdims, "coords"));
}

void cart_rank(CommHandle comm, const int* coords, Integer& rank) {
  const Grid& grid = topology_of<Grid>(comm);
  rank = rank_at(grid, checked_array(coords, std::ssize(grid.sizes), "coords", "ndims"));
}

void cart_shift(CommHandle comm, Integer direction, Integer disp, Integer& rank_source, Integer& rank_dest) {
  const Grid& grid = topology_of<Grid>(comm);
  if (direction < 0 || direction >= std::ssize(grid.sizes)) {
    reject_value(ErrorClass::kArg, "direction", direction, "but the topology has ", grid.sizes.size(),
                 " dimensions");
  }
  const auto axis = static_cast<std::size_t>(direction);
  const auto neighbour = [&](Integer distance) {
    std::vector<int> coordinates = coordinates_of(grid, communicator(comm).team->rank());
    const std::optional<int> moved = wrap(grid, axis, coordinates[axis] + distance);
    coordinates[axis] = moved.value_or(0);
    return moved ? rank_at(grid, coordinates) : symbol::kProcNull;
  };
  rank_source = neighbour(-disp);
  rank_dest = neighbour(disp);
}

}  // namespace weft::mpi
