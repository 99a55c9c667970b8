#include "host/settings/settings.h"

#include <gmock/gmock.h>

namespace weft {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Result<Settings> read(std::vector<const char*> environment, std::vector<std::string>* warnings = nullptr) {
  std::vector<std::string> ignored;
  environment.push_back(nullptr);
  return read_settings(environment.data(), warnings == nullptr ? ignored : *warnings);
}

TEST(Settings, SizesAreReadAsPeopleWriteThem) {
  for (const char* entry : {"WEFT_SHM_RING_BYTES=65536", "WEFT_SHM_RING_BYTES=64k",
                            "WEFT_SHM_RING_BYTES=64KB", "WEFT_SHM_RING_BYTES=64KiB"}) {
    EXPECT_EQ(read({entry})->shm_ring_bytes, 65536) << entry;
  }
}

TEST(Settings, ChoicesIgnoreCaseAndSwitchesTakeDigits) {
  EXPECT_EQ(read({"WEFT_TRANSPORT=UCX"})->transport, Settings::kUcxOnly);
  EXPECT_EQ(read({"WEFT_SHM_SINGLE_COPY=0"})->shm_single_copy, 0);
}

TEST(Settings, AnEmptyValueMeansTheDefault) {
  EXPECT_EQ(read({"WEFT_SHM_RINGS="})->shm_rings, Settings().shm_rings);
}

TEST(Settings, ABadValueIsAnErrorThatGivesTheRightOnes) {
  EXPECT_EQ(read({"WEFT_TRANSPORT=tcp"}).status().message(),
            "WEFT_TRANSPORT is 'tcp', but must be auto or ucx");
  for (const char* entry : {"WEFT_SHM_RINGS=-1", "WEFT_SHM_RINGS=2x", "WEFT_SHM_RINGS=257",
                            "WEFT_SHM_RING_BYTES=48K", "WEFT_SHM_RING_BYTES=K", "WEFT_SHM_TEAM_BYTES=1T",
                            "WEFT_SHM_TEAM_BYTES=17179869185G", "WEFT_RANKS_PER_NODE=99999999999999999999"}) {
    const std::string text = entry;
    EXPECT_THAT(read({entry}).status().message(), HasSubstr(text.substr(0, text.find('=')) + " is '"))
        << entry;
  }
  EXPECT_THAT(read({"WEFT_TRANSPORT=ucx\r"}).status().message(), HasSubstr("'ucx\\x0d'"));
}

TEST(Settings, AMisspeltNameGetsASuggestion) {
  std::vector<std::string> warnings;
  EXPECT_TRUE(read({"WEFT_TRANSPROT=ucx", "WEFT_SOMETHING_ELSE_ENTIRELY=1", "PATH=/bin"}, &warnings).ok());
  EXPECT_THAT(warnings,
              ElementsAre(HasSubstr("did you mean WEFT_TRANSPORT?"), HasSubstr("'weft info' lists them")));
}

TEST(Settings, EveryDefaultIsAnAllowedValue) {
  for (const SettingInfo& setting : all_settings()) {
    const std::string entry = concat(setting.name, '=', setting.value_in({}));
    Result<Settings> settings = read({entry.c_str()});
    ASSERT_TRUE(settings.ok()) << settings.status().message();
    EXPECT_EQ(setting.value_in(*settings), setting.value_in({}));
  }
}

}  // namespace
}  // namespace weft
