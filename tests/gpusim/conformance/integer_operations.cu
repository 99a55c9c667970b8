#include <algorithm>
#include <bit>
#include <type_traits>

#include "tests/gpusim/conformance/operation_kernel.cuh"

namespace weft::gpusim::test {

template <class T>
__host__ __device__ Bits arithmetic(Operands in) {
  const T left = as<T>(in.first);
  const T right = as<T>(in.second);
  const bool can_divide = right != 0 && right != T(-1);
  const int shift = in.third % (8 * sizeof(T));
  return digest(T(in.first + in.second), T(in.first - in.second), T(Bits(left) * Bits(right) + in.third),
                T(can_divide ? left / right : 0), T(can_divide ? left % right : 0), T(left / 7), T(left % 10),
                left < right ? left : right, left > right ? left : right, T(left & right), T(left | ~right),
                T(left ^ right), left && right, left || right, !left != !right, T(left >> shift),
                T(Bits(left) << shift), std::int64_t(left), left <= right,
                T(left > 0 ? Bits(left) : 0 - Bits(left)));
}

// Reduces packed elements as a collective's kernel does, which makes the compiler extract and insert fields.
template <class T>
__host__ __device__ Bits packed(Operands in) {
  struct Pack {
    T elements[sizeof(Bits) / sizeof(T)];
  };
  const Pack left = as<Pack>(in.first);
  const Pack right = as<Pack>(in.second);
  Pack sum, product, least;
  for (std::size_t index = 0; index < sizeof(Bits) / sizeof(T); ++index) {
    sum.elements[index] = T(Bits(left.elements[index]) + Bits(right.elements[index]));
    product.elements[index] = T(Bits(left.elements[index]) * Bits(right.elements[index]));
    least.elements[index] =
        left.elements[index] < right.elements[index] ? left.elements[index] : right.elements[index];
  }
  return digest(sum, product, least);
}

__host__ __device__ Bits wide_arithmetic(Operands in) {
  const __uint128_t left = __uint128_t(in.first) << 64 | in.second;
  const __uint128_t right = __uint128_t(in.third) << 64 | in.first;
  const __int128_t product = __int128_t(as<std::int64_t>(in.first)) * as<std::int64_t>(in.second);
  return digest(Bits((left + right) >> 64), Bits((left - right) >> 64), Bits(left * right >> 64),
                Bits(product >> 64), std::int64_t(as<int>(in.first)) * as<int>(in.second),
                Bits(as<unsigned>(in.first)) * as<unsigned>(in.second));
}

__device__ Bits bit_intrinsics(Operands in) {
  const auto low = unsigned(in.first);
  const auto high = unsigned(in.second);
  const auto count = unsigned(in.third % 40);
  return digest(__popcll(in.first), __clz(low), __clzll(in.first), __ffs(low), __brev(low),
                __umulhi(low, high), __mulhi(low, high), __funnelshift_l(low, high, count),
                __funnelshift_rc(low, high, count), __byte_perm(low, high, unsigned(in.third)));
}

Bits bit_reference(Operands in) {
  const auto low = unsigned(in.first);
  const auto high = unsigned(in.second);
  const auto count = unsigned(in.third % 40);
  const Bits both = Bits(high) << 32 | low;
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; ++bit) {
    reversed |= (low >> bit & 1) << (31 - bit);
  }
  unsigned permuted = 0;
  for (int byte = 0; byte < 4; ++byte) {
    permuted |= unsigned(both >> 8 * (in.third >> 4 * byte & 7) & 0xff) << 8 * byte;
  }
  return digest(std::popcount(in.first), std::countl_zero(low), std::countl_zero(in.first),
                __builtin_ffs(low), reversed, unsigned(Bits(low) * high >> 32),
                int(std::int64_t(int(low)) * int(high) >> 32), unsigned(both << count % 32 >> 32),
                unsigned(both >> std::min(count, 32U)), permuted);
}

__device__ Bits fields(Operands in) {
  const auto value = unsigned(in.first);
  const auto position = unsigned(in.third % 41);
  const auto length = unsigned(in.third % 37);
  unsigned plain, extended, inserted, majority;
  asm("bfe.u32 %0, %1, %2, %3;" : "=r"(plain) : "r"(value), "r"(position), "r"(length));
  asm("bfe.s32 %0, %1, %2, %3;" : "=r"(extended) : "r"(value), "r"(position), "r"(length));
  asm("bfi.b32 %0, %1, %2, %3, %4;"
      : "=r"(inserted)
      : "r"(value), "r"(unsigned(in.second)), "r"(position), "r"(length));
  asm("lop3.b32 %0, %1, %2, %3, 0xe8;"
      : "=r"(majority)
      : "r"(value), "r"(unsigned(in.second)), "r"(unsigned(in.third)));
  return digest(plain, extended, inserted, majority);
}

Bits fields_reference(Operands in) {
  const auto value = unsigned(in.first);
  const auto position = unsigned(in.third % 41);
  const auto length = unsigned(in.third % 37);
  const unsigned sign = length == 0 ? 0 : value >> std::min(position + length - 1, 31U) & 1;
  unsigned plain = 0;
  unsigned extended = 0;
  auto inserted = unsigned(in.second);
  for (unsigned bit = 0; bit < 32; ++bit) {
    if (bit < length && position + bit < 32) {
      plain |= (value >> (position + bit) & 1) << bit;
      inserted = (inserted & ~(1U << (position + bit))) | (value >> bit & 1) << (position + bit);
    } else {
      extended |= sign << bit;
    }
  }
  return digest(plain, plain | extended, inserted,
                unsigned((in.first & in.second) | (in.third & (in.first | in.second))));
}

__device__ Bits sums_and_searches(Operands in) {
  const auto left = unsigned(in.first);
  const auto right = unsigned(in.second);
  return digest(__sad(left, right, 5), __usad(left, right, 5), __dp4a(int(left), int(right), 7),
                __dp4a(left, right, 7U), __fns(left, right % 32, int(in.third % 9) - 4));
}

Bits sums_and_searches_reference(Operands in) {
  const auto left = unsigned(in.first);
  const auto right = unsigned(in.second);
  int signed_products = 7;
  unsigned products = 7;
  for (int shift = 0; shift < 32; shift += 8) {
    signed_products += std::int8_t(left >> shift) * std::int8_t(right >> shift);
    products += std::uint8_t(left >> shift) * std::uint8_t(right >> shift);
  }
  const int base = right % 32;
  const int count = int(in.third % 9) - 4;
  std::vector<unsigned> places;
  for (int distance = 0; distance < (count == 0 ? 1 : 32); ++distance) {
    const unsigned place = count < 0 ? base - distance : base + distance;
    if (place < 32 && (left >> place & 1) != 0) {
      places.push_back(place);
    }
  }
  places.resize(4, ~0U);
  return digest(unsigned(std::abs(std::int64_t(int(left)) - int(right)) + 5),
                unsigned(std::abs(std::int64_t(left) - right) + 5), signed_products, products,
                places[std::max(std::abs(count), 1) - 1]);
}

struct Steps {
  int count;
  Bits peak;
};

__noinline__ __host__ __device__ Steps collatz(Steps steps, Bits number) {
  for (; number > 1; ++steps.count) {
    number = number % 2 == 0 ? number / 2 : 3 * number + 1;
    if (number % 97 == 0) {
      return steps;
    }
    steps.peak = number > steps.peak ? number : steps.peak;
  }
  return steps;
}

__host__ __device__ Bits calls_and_loops(Operands in) {
  Steps steps = collatz({}, in.first % 1000);
  for (Bits round = 0; round < in.third % 3; ++round) {
    steps = collatz(steps, in.second % 100 + round);
  }
  return digest(steps.count, steps.peak);
}

__host__ __device__ Bits local_array(Operands in) {
  short counts[19] = {};
  for (Bits rest = in.first; rest != 0; rest /= 19) {
    counts[rest % 19] -= short(in.second);
  }
  return digest(std::int64_t(counts[in.third % 19]), counts[in.first % 19]);
}

__device__ Bits jump_table(Operands in) {
  Bits result = in.first;
  asm(R"({
    table: .branchtargets zero, one, two;
    brx.idx %1, table;
    two: add.u64 %0, %0, 100;
    one: add.u64 %0, %0, 10;
    zero:
  })"
      : "+l"(result)
      : "r"(unsigned(in.second % 3)));
  return result;
}

Bits jump_table_reference(Operands in) {
  constexpr Bits kAdded[] = {0, 10, 110};
  return in.first + kAdded[in.second % 3];
}

std::vector<Operation> integer_operations() {
  return {
      operation<arithmetic<std::int8_t>>("Int8"),
      operation<arithmetic<std::uint8_t>>("Uint8"),
      operation<arithmetic<std::int16_t>>("Int16"),
      operation<arithmetic<std::uint16_t>>("Uint16"),
      operation<arithmetic<std::int32_t>>("Int32"),
      operation<arithmetic<std::uint32_t>>("Uint32"),
      operation<arithmetic<std::int64_t>>("Int64"),
      operation<arithmetic<std::uint64_t>>("Uint64"),
      operation<packed<std::int8_t>>("PackedInt8"),
      operation<packed<std::uint8_t>>("PackedUint8"),
      operation<packed<std::int16_t>>("PackedInt16"),
      operation<packed<std::uint32_t>>("PackedUint32"),
      operation<wide_arithmetic>("WideArithmetic"),
      operation<bit_intrinsics, bit_reference>("BitIntrinsics"),
      operation<fields, fields_reference>("BitFields"),
      operation<sums_and_searches, sums_and_searches_reference>("SumsAndSearches"),
      operation<calls_and_loops>("CallsAndDivergentLoops"),
      operation<local_array>("LocalArray"),
      operation<jump_table, jump_table_reference>("JumpTable"),
  };
}

}  // namespace weft::gpusim::test
