#include "coll/tuning/tuning_file.h"
#include "tests/support/cluster.h"

namespace weft::coll {
namespace {

using enum Collective::Kind;
using test::succeeds;

constexpr std::string_view kProcessor = "Some CPU 9";
constexpr const char* kHead = "weft-tuning 1\nprocessor Some CPU 9\n";

TEST(TuningFile, ARuleHoldsUpToTheNextForItsTeamAndKind) {
  Result<Tuning> read = parse_tuning(
      concat(kHead, "4 1 allreduce 4096 default\n4 1 allreduce 64 ring\n4 2 scan 0 chain\nend\n"),
      kProcessor);
  ASSERT_TRUE(succeeds(read.status()));
  Result<Tuning> again = parse_tuning(format_tuning(*read, kProcessor), kProcessor);
  ASSERT_TRUE(succeeds(again.status()));
  EXPECT_EQ(again->digest(), read->digest());
  EXPECT_NE(again->digest(), Tuning().digest());
  for (const auto& [size_bytes, name] :
       {std::pair{63, "default"}, {64, "ring"}, {4095, "ring"}, {4096, "default"}}) {
    EXPECT_EQ(again->find(kAllreduce, {4, 1}, size_bytes).name(), name) << size_bytes;
  }
  EXPECT_EQ(again->find(kScan, {4, 2}, 9).name(), "chain");
  EXPECT_EQ(again->find(kExscan, {4, 2}, 9).name(), "default");
  EXPECT_EQ(again->find(kScan, {5, 2}, 9).name(), "default");
  EXPECT_TRUE(succeeds(again->force(" allreduce = shared,barrier=knomial, ")));
  EXPECT_EQ(again->find(kAllreduce, {4, 1}, 64).name(), "shared");
}

TEST(TuningFile, AMeasurementReplacesOnlyTheSizesThatItCovers) {
  Result<Tuning> old = parse_tuning(
      concat(kHead, "2 1 scan 0 chain\n2 1 scan 500 shared\n2 1 scan 9000 doubling\nend"), kProcessor);
  Result<Tuning> measured = parse_tuning(
      concat(kHead,
             "2 1 scan 0 default\n2 1 scan 64 doubling\n2 1 scan 256 doubling\n2 1 scan 1000 default\nend"),
      kProcessor);
  old->overlay(*measured);
  for (const auto& [size_bytes, name] :
       {std::pair{8, "default"}, {999, "doubling"}, {1000, "shared"}, {9000, "doubling"}}) {
    EXPECT_EQ(old->find(kScan, {2, 1}, size_bytes).name(), name) << size_bytes;
  }
  EXPECT_EQ(old->rules().size(), 3U);
}

TEST(TuningFile, StreamsHaveRulesOfTheirOwn) {
  using enum Delegation;
  Result<Tuning> read = parse_tuning(concat(kHead,
                                            "gpu Some  GPU\n4 1 allreduce 0 ring\n4 1 stream-allreduce 64 "
                                            "nccl\n4 1 stream-allreduce 999 weft\nend"),
                                     kProcessor);
  ASSERT_TRUE(succeeds(read.status()));
  Result<Tuning> tuning = parse_tuning(format_tuning(*read, kProcessor), kProcessor);
  ASSERT_TRUE(succeeds(tuning.status()));
  EXPECT_EQ(tuning->find(kAllreduce, {4, 1}, 64).name(), "ring");
  for (const auto& [size_bytes, delegation] : {std::pair{63, kBuiltIn}, {64, kNccl}, {999, kWeft}}) {
    EXPECT_EQ(tuning->find_delegation(kAllreduce, 4, 1, size_bytes), delegation) << size_bytes;
  }
  EXPECT_TRUE(succeeds(tuning->check_gpu("Some GPU")));
  EXPECT_TRUE(tuning->check_gpu("Other").message().starts_with("line 3: its rules for streams"));

  EXPECT_TRUE(succeeds(tuning->force("allreduce=halving")));
  EXPECT_EQ(tuning->find_delegation(kAllreduce, 4, 1, 64), kWeft);
  const std::uint64_t before = tuning->digest();
  EXPECT_TRUE(succeeds(tuning->force("nccl,gather=weft")));
  EXPECT_NE(tuning->digest(), before);
  EXPECT_EQ(tuning->find_delegation(kAllreduce, 4, 1, 999), kNccl);
  EXPECT_EQ(tuning->find_delegation(kGather, 4, 1, 8), kWeft);
  EXPECT_EQ(tuning->find(kAllreduce, {4, 1}, 64).name(), "halving");
  EXPECT_FALSE(tuning->force("ring").ok());
}

TEST(TuningFile, MayComeFromAnyEditor) {
  Result<Tuning> read = parse_tuning(
      "\xef\xbb\xbf# ours\r\n\r\nweft-tuning\t1\r\nprocessor  Some CPU 9 \r\n\t2\t1 reduce 0 flat # "
      "why\r\nend",
      kProcessor);
  ASSERT_TRUE(succeeds(read.status()));
  EXPECT_EQ(read->find(kReduce, {2, 1}, 0).name(), "flat");
}

TEST(TuningFile, DamageIsNamedWithItsLine) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "line 1: the file is cut short"},
      {"hello\n", "line 1: this is no tuning file"},
      {"weft-tuning 2\n", "line 1: the format's version is '2'"},
      {"weft-tuning 1\nprocessor Other\nend\n",
       "line 2: it was measured on 'Other', but this processor is 'Some CPU 9'"},
      {"weft-tuning 1\nend\n", "line 2: it has 'end' in the place of 'processor'"},
      {concat(kHead, "2 1 scan 0 chain\n"), "line 4: the file is cut short"},
      {concat(kHead, "2 1 scan 0\n"), "line 3: a rule has 5 words"},
      {concat(kHead, "2 3 scan 0 chain\n"), "line 3: the count of nodes is '3'"},
      {concat(kHead, "2 1 scna 0 chain\n"), "line 3: 'scna' is no collective"},
      {concat(kHead, "2 1 scan -8 chain\n"), "line 3: the size is '-8'"},
      {concat(kHead, "\n2 1 scan 0 ring\n"),
       "line 4: 'ring' is no algorithm for scan, which has default, shared, doubling, chain"},
      {concat(kHead, "2 1 scan 0 chain\n2 1 scan 0 shared\n"), "line 4: an earlier rule"},
      {concat(kHead, "2 1 stream-scan 0 chain\n"), "line 3: 'chain' is no choice for a stream"},
      {concat(kHead, "2 1 reduce 0 nccl\n"), "line 3: 'nccl' is no algorithm for reduce"},
      {concat(kHead, "gpu A\ngpu B\n"), "line 4: there can be one line 'gpu'"},
      {concat(kHead, "end\n2 1 scan 0 chain\n"), "line 4: there is more"},
  };
  for (const auto& [text, words] : cases) {
    const Status status = parse_tuning(text, kProcessor).status();
    EXPECT_NE(status.message().find(words), std::string_view::npos) << status.message();
  }
}

}  // namespace
}  // namespace weft::coll
