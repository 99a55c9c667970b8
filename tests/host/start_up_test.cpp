#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "host/base/system.h"
#include "host/bootstrap/pmi_client.h"
#include "host/bootstrap/pmi_message.h"
#include "host/peers/card.h"
#include "host/peers/group.h"
#include "host/peers/peer_table.h"

namespace weft {
namespace {

using testing::HasSubstr;

TEST(ProcessMapping, BlocksRepeatUntilEveryRankIsPlaced) {
  EXPECT_EQ(parse_process_mapping("(vector,(0,1,1))", 3), (std::vector{0, 0, 0}));
  EXPECT_EQ(parse_process_mapping("(vector,(0,2,2))", 6), (std::vector{0, 0, 1, 1, 0, 0}));
  EXPECT_EQ(parse_process_mapping("(vector,(0,1,3),(1,2,1))", 5), (std::vector{0, 0, 0, 1, 2}));
}

TEST(ProcessMapping, NonsenseIsNoMapping) {
  for (const char* mapping :
       {"", "(vector,", "(vector,(0,1))", "(vector,(0,0,1))", "(vector,(0,1,x))", "(list,(0,1,1))"}) {
    EXPECT_EQ(parse_process_mapping(mapping, 4), std::nullopt) << mapping;
  }
}

TEST(PmiMessage, KeepsFreeTextAndRefusesOtherLines) {
  Result<PmiMessage> message = PmiMessage::parse("cmd=abort exitcode=3 message=out of luck");
  ASSERT_TRUE(message.ok());
  EXPECT_EQ(message->command(), "abort");
  EXPECT_EQ(message->find("message"), "out of luck");
  EXPECT_EQ(message->find("key"), std::nullopt);
  EXPECT_FALSE(PmiMessage::parse("hello").ok());
  EXPECT_FALSE(PmiMessage::parse("cmd=" + std::string(PmiMessage::kMaxLineBytes, 'a')).ok());
}

TEST(Card, SurvivesEncodingAndRefusesDamageAndOtherVersions) {
  const Card card{ProcessId{1}, NodeKey{2}, 3, ClientKey{4}, "A=b", std::string("n\0r", 3), "far", "watch"};
  std::string encoded = card.encode();
  EXPECT_EQ(Card::decode(encoded)->near_address, card.near_address);
  EXPECT_EQ(Card::decode(encoded)->encode(), encoded);
  for (std::size_t size = 0; size < encoded.size(); ++size) {
    EXPECT_FALSE(Card::decode(encoded.substr(0, size)).ok()) << size;
  }
  encoded.front() = 99;
  EXPECT_THAT(Card::decode(encoded).status().message(), HasSubstr("wire version 99"));
}

TEST(PeerTable, GrowsAndKeepsItsSlots) {
  PeerTable peers(process_id("ours", 1));
  const Peer colleague = peers.add(process_id("ours", 0));
  const Peer stranger = peers.add(process_id("theirs", 0));
  EXPECT_EQ(peers.add(process_id("ours", 0)), colleague);
  EXPECT_EQ(peers.name(colleague), "rank 0");
  EXPECT_EQ(peers.name(stranger), "rank 0 of another job");
  EXPECT_EQ(Group({colleague, PeerTable::self()}).merged_with(Group({stranger, colleague})),
            Group({colleague, PeerTable::self(), stranger}));
}

class CpuQuota : public testing::Test {
 protected:
  ~CpuQuota() override { std::filesystem::remove_all(root_); }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text << '\n';
  }

  const std::string root_ = concat(testing::TempDir(), "weft-quota-", random_bits());
};

TEST_F(CpuQuota, IsTheTightestOfAllAncestors) {
  write("/proc/self/cgroup", "0::/pod/job");
  write("/sys/fs/cgroup/pod/job/cpu.max", "max 100000");
  EXPECT_EQ(cpu_quota(root_), std::nullopt);
  write("/sys/fs/cgroup/pod/cpu.max", "150000 100000");
  write("/sys/fs/cgroup/cpu.max", "400000 100000");
  EXPECT_EQ(cpu_quota(root_), 1.5);
}

TEST_F(CpuQuota, IsFoundInAContainerWithVersionOneGroups) {
  write("/proc/self/cgroup", "5:cpuset:/docker/1\n4:cpu,cpuacct:/docker/1");
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000");
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000");
  EXPECT_EQ(cpu_quota(root_), 0.5);
}

}  // namespace
}  // namespace weft
