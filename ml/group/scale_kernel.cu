// The first half of a pre-multiplied sum.

#include "coll/gpu/narrow.cuh"
#include "ml/group/scale_arguments.h"

namespace weft::ml {
namespace {

template <class T>
__device__ T factor_of(const ScaleArguments& call) {
  if (call.factor_on_gpu != nullptr) {
    return *static_cast<const T*>(call.factor_on_gpu);
  }
  T factor;
  memcpy(&factor, &call.factor, sizeof(T));
  return factor;
}

template <class T, class Change>
__device__ void change_all(const ScaleArguments& call, Change change) {
  const std::size_t threads = std::size_t{gridDim.x} * kScaleThreads;
  for (std::size_t index = blockIdx.x * kScaleThreads + threadIdx.x; index < call.count; index += threads) {
    static_cast<T*>(call.to)[index] = change(static_cast<const T*>(call.from)[index]);
  }
}

template <class T>
__device__ void scale_plain(const ScaleArguments& call) {
  const T factor = factor_of<T>(call);
  change_all<T>(call, [=](T element) { return static_cast<T>(element * factor); });
}

template <class Bits, class Format>
__device__ void scale_narrow(const ScaleArguments& call) {
  const float factor = call.factor_is_float ? factor_of<float>(call) : Format::widen(factor_of<Bits>(call));
  change_all<Bits>(call, [=](Bits element) { return Format::narrow(Format::widen(element) * factor); });
}

// A wrapping product has the same bits with and without a sign.
__device__ void scale(const ScaleArguments& call) {
  using namespace coll::gpu;
  switch (call.narrow) {
    case NarrowFloat::kHalf:
      return scale_narrow<std::uint16_t, HalfBits>(call);
    case NarrowFloat::kBfloat16:
      return scale_narrow<std::uint16_t, Bfloat16Bits>(call);
    case NarrowFloat::kE4m3:
      return scale_narrow<std::uint8_t, Float8Bits<E4m3Format>>(call);
    case NarrowFloat::kE5m2:
      return scale_narrow<std::uint8_t, Float8Bits<E5m2Format>>(call);
    case NarrowFloat::kNone:
      break;
  }
  switch (call.type) {
    case ElementType::kFloat:
      return scale_plain<float>(call);
    case ElementType::kDouble:
      return scale_plain<double>(call);
    case ElementType::kInt8:
    case ElementType::kUint8:
      return scale_plain<std::uint8_t>(call);
    case ElementType::kInt32:
    case ElementType::kUint32:
      return scale_plain<std::uint32_t>(call);
    default:
      return scale_plain<std::uint64_t>(call);
  }
}

}  // namespace
}  // namespace weft::ml

extern "C" __global__ void __launch_bounds__(weft::ml::kScaleThreads)
    weft_scale(const __grid_constant__ weft::ml::ScaleArguments call) {
  weft::ml::scale(call);
}
