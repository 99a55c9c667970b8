#include <weft/weft.h>

#include <iostream>

int main() {
  weft::Runtime runtime;
  const weft::Team& world = runtime.world();
  auto counter = weft::Window<std::int64_t>::allocate(world, 1);
  const std::int64_t ticket = counter.fetch_and_op({weft::Rank{0}, 0}, 1, weft::Op::kSum);
  std::cout << "rank " << world.rank().value << " drew ticket " << ticket << '\n';
  counter.free();
}
