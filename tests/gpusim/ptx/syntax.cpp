#include "tests/gpusim/ptx/syntax.h"

#include <utility>

namespace weft::gpusim::ptx {

std::optional<Type> find_type(std::string_view word) {
  static constexpr std::pair<std::string_view, Type> kTypes[] = {
      {"b8", {Type::kBits, 8}},
      {"b16", {Type::kBits, 16}},
      {"b32", {Type::kBits, 32}},
      {"b64", {Type::kBits, 64}},
      {"u8", {Type::kUnsigned, 8}},
      {"u16", {Type::kUnsigned, 16}},
      {"u32", {Type::kUnsigned, 32}},
      {"u64", {Type::kUnsigned, 64}},
      {"s8", {Type::kSigned, 8}},
      {"s16", {Type::kSigned, 16}},
      {"s32", {Type::kSigned, 32}},
      {"s64", {Type::kSigned, 64}},
      {"f16", {Type::kFloat, 16}},
      {"f32", {Type::kFloat, 32}},
      {"f64", {Type::kFloat, 64}},
      {"bf16", {Type::kBfloat, 16}},
      {"f16x2", {Type::kFloat, 16, true}},
      {"bf16x2", {Type::kBfloat, 16, true}},
      {"pred", {Type::kPredicate, 1}},
  };
  for (const auto& [name, type] : kTypes) {
    if (name == word) {
      return type;
    }
  }
  return std::nullopt;
}

std::optional<Space> find_space(std::string_view word) {
  static constexpr std::pair<std::string_view, Space> kSpaces[] = {
      {"reg", Space::kRegister},    {"global", Space::kGlobal},      {"const", Space::kGlobal},
      {"shared", Space::kShared},   {"shared::cta", Space::kShared}, {"local", Space::kLocal},
      {"param", Space::kParameter},
  };
  for (const auto& [name, space] : kSpaces) {
    if (name == word) {
      return space;
    }
  }
  return std::nullopt;
}

}  // namespace weft::gpusim::ptx
