// The text form of a tuning. docs/collectives.md describes it.

#pragma once

#include "coll/tuning/tuning.h"
#include "host/settings/settings.h"

namespace weft::coll {

// What a tuning file must have been measured on.
std::string this_processor();

std::string format_tuning(const Tuning& tuning, std::string_view processor, std::string_view comments = {});
// An error names the line.
Result<Tuning> parse_tuning(std::string_view text, std::string_view processor);

Result<Tuning> read_tuning_file(const std::string& path);
// Lays measured rules over those of the file, if there is one, and gathers its comments at the top. A reader
// sees the old file or the new one, and a failure leaves the old.
Status update_tuning_file(const std::string& path, const Tuning& measured);
Status check_tuning_file_can_change(const std::string& path, const Tuning& measured);

// From WEFT_TUNING_FILE and WEFT_COLL_ALGORITHM.
Result<Tuning> load_tuning(const Settings& settings);

}  // namespace weft::coll
