#pragma once

#include <algorithm>
#include <array>
#include <complex>

#include "host/reduce/elements.h"
#include "weft/access.h"

namespace weft::detail {

// The public type that an element of the engine's stands for.
template <class T>
struct Public {
  using Type = T;
};
template <class T>
struct Public<Complex<T>> {
  using Type = std::complex<T>;
};
template <class T>
struct Public<Indexed<T>> {
  using Type = Located<T>;
};

inline constexpr auto kNumbers = [] {
  std::array<Number, kElementTypeCount> numbers{};
  for_each_element_type([&]<class T>(ElementType type) {
    numbers[static_cast<std::size_t>(type)] = kNumber<typename Public<T>::Type>;
  });
  return numbers;
}();

inline ElementType element_type_of(const Number& number) {
  return static_cast<ElementType>(std::find(kNumbers.begin(), kNumbers.end(), number) - kNumbers.begin());
}

}  // namespace weft::detail
