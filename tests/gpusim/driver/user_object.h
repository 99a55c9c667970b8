#pragma once

#include <cuda.h>

#include <cstdint>
#include <map>
#include <memory>

namespace weft::gpusim {

struct UserObject;

// The references to user objects that one owner has: the program, a graph, or an executable graph.
class References {
 public:
  // Each fails the call if the object is gone, or the owner has fewer references.
  void add(CUuserObject handle, unsigned count);
  void drop(CUuserObject handle, unsigned count);

  static References& of_program();

 private:
  std::map<std::shared_ptr<UserObject>, std::uint64_t> counts_;
};

}  // namespace weft::gpusim
