#include "mpi_shim/rules/tool/state.h"
#include "mpi_shim/rules/tool/tool.h"

namespace weft::mpi::tool {
namespace {

enum Category : Integer { kSettings, kCounters, kCategoryCount };

constexpr std::string_view kCategoryNames[] = {"weft_settings", "weft_counters"};
constexpr std::string_view kDescriptions[] = {"The WEFT_* settings.",
                                              "What this process has done, by protocol."};

// A category holds all variables of one kind.
Integer count_in(Integer cat_index, Category category) {
  Integer count = 0;
  if (category == kSettings) {
    cvar_get_num(count);
  } else {
    pvar_get_num(count);
  }
  check_index(cat_index, kCategoryCount);
  return cat_index == category ? count : 0;
}

void list_first(Integer count, ArrayOut<Integer> indices) {
  for (Integer index = 0; index < count; ++index) {
    indices.set(index, index);
  }
}

[[noreturn]] void reject_event(ErrorClass error_class) {
  const Call call;
  reject(error_class, "Weft has no events and no sources of events");
}

}  // namespace

void category_get_num(Integer& num_cat) {
  const Call call;
  num_cat = kCategoryCount;
}

void category_get_index(const char* name, Integer& cat_index) {
  const Call call;
  const auto* found = std::ranges::find(kCategoryNames, non_null(name, "name"));
  if (found == std::end(kCategoryNames)) {
    reject(ErrorClass::kTInvalidName, quote(name), " is not a category");
  }
  cat_index = found - kCategoryNames;
}

void category_get_info(Integer cat_index, char* name, int* name_len, char* desc, int* desc_len,
                       Integer& num_cvars, Integer& num_pvars, Integer& num_categories) {
  num_cvars = count_in(cat_index, kSettings);
  num_pvars = count_in(cat_index, kCounters);
  num_categories = 0;
  give_text(kCategoryNames[cat_index], name, name_len);
  give_text(kDescriptions[cat_index], desc, desc_len);
}

void category_get_cvars(Integer cat_index, Integer len, ArrayOut<Integer> indices) {
  list_first(std::min(len, count_in(cat_index, kSettings)), indices);
}

void category_get_pvars(Integer cat_index, Integer len, ArrayOut<Integer> indices) {
  list_first(std::min(len, count_in(cat_index, kCounters)), indices);
}

void give_zero(Integer& number) {
  const Call call;
  number = 0;
}

void category_get_num_events(Integer cat_index, Integer& num_events) {
  category_get_none(cat_index, 0, {});
  num_events = 0;
}

void category_get_none(Integer cat_index, Integer /*len*/, ArrayOut<Integer> /*indices*/) {
  const Call call;
  check_index(cat_index, kCategoryCount);
}

void no_such_index() {
  reject_event(ErrorClass::kTInvalidIndex);
}

void no_such_name() {
  reject_event(ErrorClass::kTInvalidName);
}

void no_such_handle() {
  reject_event(ErrorClass::kTInvalidHandle);
}

}  // namespace weft::mpi::tool
