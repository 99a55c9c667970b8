// Reads settings from text, and writes them as text.

#include <algorithm>
#include <bit>
#include <cctype>
#include <numeric>

#include "host/base/join.h"
#include "host/base/split.h"
#include "host/settings/settings.h"

namespace weft {
namespace {

using Kind = SettingInfo::Kind;

constexpr std::string_view kSizeSuffixes = "KMG";

std::vector<std::string> choices_of(const SettingInfo& setting) {
  return split_at(setting.choices, '|');
}

std::string with_case(std::string_view text, int (*convert)(int)) {
  std::string converted(text);
  for (char& character : converted) {
    character = static_cast<char>(convert(static_cast<unsigned char>(character)));
  }
  return converted;
}

std::string format_size(std::int64_t size) {
  std::size_t steps = 0;
  while (size != 0 && size % 1024 == 0 && steps < kSizeSuffixes.size()) {
    size /= 1024;
    ++steps;
  }
  return concat(size, steps == 0 ? "" : kSizeSuffixes.substr(steps - 1, 1));
}

std::optional<std::int64_t> parse_value(const SettingInfo& setting, std::string_view text) {
  if (setting.kind == Kind::kChoice) {
    const std::vector<std::string> choices = choices_of(setting);
    std::string word = with_case(text, tolower);
    if (setting.choices == "off|on" && (word == "0" || word == "1")) {
      word = word == "0" ? "off" : "on";
    }
    const auto found = std::find(choices.begin(), choices.end(), word);
    return found == choices.end() ? std::nullopt : std::optional(found - choices.begin());
  }
  const std::optional<std::int64_t> value =
      setting.kind == Kind::kCount ? parse_integer(text) : parse_size(text);
  if (!value || *value < setting.least || *value > setting.most ||
      (setting.kind == Kind::kPowerOfTwoSize && !std::has_single_bit(static_cast<std::uint64_t>(*value)))) {
    return std::nullopt;
  }
  return value;
}

std::size_t edit_distance(std::string_view first, std::string_view second) {
  std::vector<std::size_t> row(second.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char character : first) {
    std::size_t diagonal = row[0]++;
    for (std::size_t column = 1; column < row.size(); ++column) {
      const std::size_t replaced = diagonal + (character == second[column - 1] ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

std::string unknown_name_warning(std::string_view name) {
  constexpr std::size_t kMostTypos = 4;
  const std::string upper = with_case(name, toupper);
  const auto distance = [&](const SettingInfo& setting) { return edit_distance(upper, setting.name); };
  const SettingInfo& nearest = *std::ranges::min_element(all_settings(), {}, distance);
  return concat(quote(name), " is not a setting and is ignored; ",
                distance(nearest) <= kMostTypos ? concat("did you mean ", nearest.name, "?")
                                                : "'weft info' lists them");
}

// A text may hold spaces, so ranks agree only on whether there is one.
std::string agreed_value(const SettingInfo& setting, const Settings& settings) {
  if (setting.text == nullptr) {
    return setting.value_in(settings);
  }
  return (settings.*setting.text).empty() ? "(unset)" : "(set)";
}

}  // namespace

std::optional<std::int64_t> parse_size(std::string_view text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::optional<std::int64_t> number = parse_integer(text.substr(0, digits));
  const std::string unit = with_case(text.substr(digits), toupper);
  if (!number || unit.empty() || unit == "B") {
    return number;
  }
  const std::size_t step = kSizeSuffixes.find(unit.front());
  const std::string rest = unit.substr(1);
  if (step == std::string_view::npos || (!rest.empty() && rest != "B" && rest != "IB") ||
      *number >> 32 != 0) {
    return std::nullopt;
  }
  return *number << (10 * (step + 1));
}

std::string SettingInfo::value_in(const Settings& settings) const {
  switch (kind) {
    case Kind::kChoice:
      return choices_of(*this)[static_cast<std::size_t>(settings.*field)];
    case Kind::kCount:
      return concat(settings.*field);
    case Kind::kSize:
    case Kind::kPowerOfTwoSize:
      return format_size(settings.*field);
    case Kind::kText:
      break;
  }
  return "";
}

std::string SettingInfo::allowed_values() const {
  switch (kind) {
    case Kind::kChoice:
      return join(choices_of(*this), " or ");
    case Kind::kCount:
      return concat(least, " to ", most);
    case Kind::kSize:
      return concat(format_size(least), " to ", format_size(most));
    case Kind::kPowerOfTwoSize:
      return concat("a power of two from ", format_size(least), " to ", format_size(most));
    case Kind::kText:
      break;
  }
  return "text";
}

Result<Settings> read_settings(const char* const* environment, std::vector<std::string>& warnings) {
  Settings settings;
  for (; *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    const std::size_t equals = entry.find('=');
    if (!entry.starts_with("WEFT_") || equals == std::string_view::npos) {
      continue;
    }
    const std::string_view name = entry.substr(0, equals);
    const std::string_view text = entry.substr(equals + 1);
    const auto setting = std::ranges::find(all_settings(), name, &SettingInfo::name);
    if (setting == all_settings().end()) {
      warnings.push_back(unknown_name_warning(name));
    } else if (setting->text != nullptr) {
      settings.*setting->text = text;
    } else if (setting->kind != Kind::kText && !text.empty()) {
      const std::optional<std::int64_t> value = parse_value(*setting, text);
      if (!value) {
        return error(Code::kInvalidArgument, name, " is ", quote(text), ", but must be ",
                     setting->allowed_values());
      }
      settings.*setting->field = *value;
    }
  }
  return settings;
}

std::string agreed_settings(const Settings& settings) {
  std::string words;
  for (const SettingInfo& setting : all_settings()) {
    if (setting.must_agree) {
      words += concat(words.empty() ? "" : " ", setting.name, '=', agreed_value(setting, settings));
    }
  }
  return concat(words, " hash(WEFT_TUNING_FILE,WEFT_COLL_ALGORITHM)=", settings.tuning_digest);
}

}  // namespace weft
