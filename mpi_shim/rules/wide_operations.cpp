// Reductions on the Fortran types for which the engine has no loops. The CPU runs them as it does a program's
// operator.

#include <cfloat>
#include <cstring>

#include "mpi_shim/rules/operations.h"

namespace weft::mpi {
namespace {

#if LDBL_MANT_DIG == 113
using Real16 = long double;
#else
using Real16 = __float128;
#endif
__extension__ using Integer16 = __int128;
__extension__ using Unsigned16 = unsigned __int128;

struct Complex32 {
  Real16 real;
  Real16 imaginary;
};

template <class Real>
struct Located {
  Real value;
  Real index;
};

Real16 combine(Operator op, Real16 left, Real16 right) {
  if (op == Operator::kSum || op == Operator::kProduct) {
    return op == Operator::kSum ? left + right : left * right;
  }
  return op == Operator::kMin ? std::min(left, right) : std::max(left, right);
}

Complex32 combine(Operator op, Complex32 left, Complex32 right) {
  if (op == Operator::kSum) {
    return {left.real + right.real, left.imaginary + right.imaginary};
  }
  return {left.real * right.real - left.imaginary * right.imaginary,
          left.real * right.imaginary + left.imaginary * right.real};
}

template <class Real>
Located<Real> combine(Operator op, Located<Real> left, Located<Real> right) {
  if (left.value == right.value) {
    return left.index < right.index ? left : right;
  }
  return (op == Operator::kMinLocation) == (left.value < right.value) ? left : right;
}

Integer16 combine(Operator op, Integer16 left, Integer16 right) {
  switch (op) {
    case Operator::kSum:
      return static_cast<Integer16>(static_cast<Unsigned16>(left) + static_cast<Unsigned16>(right));
    case Operator::kProduct:
      return static_cast<Integer16>(static_cast<Unsigned16>(left) * static_cast<Unsigned16>(right));
    case Operator::kMin:
      return std::min(left, right);
    case Operator::kMax:
      return std::max(left, right);
    case Operator::kLogicalAnd:
      return left != 0 && right != 0 ? 1 : 0;
    case Operator::kLogicalOr:
      return left != 0 || right != 0 ? 1 : 0;
    case Operator::kLogicalXor:
      return (left != 0) != (right != 0) ? 1 : 0;
    case Operator::kBitwiseAnd:
      return left & right;
    case Operator::kBitwiseOr:
      return left | right;
    default:
      return left ^ right;
  }
}

template <class Element>
class WideOperator final : public UserOperator {
 public:
  explicit WideOperator(Operator op) : UserOperator(sizeof(Element), true), op_(op) {}

  Status apply(const std::byte* left, std::byte* right, std::size_t count) override {
    for (std::size_t offset = 0; offset < count * sizeof(Element); offset += sizeof(Element)) {
      Element term;
      Element result;
      std::memcpy(&term, left + offset, sizeof(Element));
      std::memcpy(&result, right + offset, sizeof(Element));
      result = combine(op_, term, result);
      std::memcpy(right + offset, &result, sizeof(Element));
    }
    return {};
  }

 private:
  Operator op_;
};

}  // namespace

std::unique_ptr<UserOperator> make_wide_operator(Operator op, DatatypeHandle element) {
  switch (element.id) {
    case predefined::k2real.id:
      return std::make_unique<WideOperator<Located<float>>>(op);
    case predefined::k2doublePrecision.id:
      return std::make_unique<WideOperator<Located<double>>>(op);
    case predefined::kInteger16.id:
    case predefined::kLogical16.id:
      return std::make_unique<WideOperator<Integer16>>(op);
    case predefined::kReal16.id:
      return std::make_unique<WideOperator<Real16>>(op);
    case predefined::kComplex32.id:
      return std::make_unique<WideOperator<Complex32>>(op);
    default:
      return nullptr;
  }
}

}  // namespace weft::mpi
