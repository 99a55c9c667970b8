// Lists of hosts, where ranks go, and which engine takes them there. tests/cluster runs the real engines.

#include "tools/mpiexec/hosts.h"

#include <gmock/gmock.h>

#include <random>

#include "tests/tools/launch.h"
#include "tools/mpiexec/engine.h"
#include "tools/mpiexec/escaping.h"

namespace weft::test {
namespace {

using launcher::Host;
using testing::HasSubstr;
using Hosts = std::vector<Host>;
using namespace std::string_literals;

Result<Hosts> read_text(const std::string& text) {
  const Scratch scratch;
  return launcher::read_hostfile(scratch.write("hosts", text));
}

std::string in_utf16(std::string_view ascii) {
  std::string text = "\xff\xfe";
  for (const char each : ascii) {
    text += {each, '\0'};
  }
  return text;
}

TEST(Hostfile, EveryFormReadsLikeTheCleanOne) {
  for (const std::string& text :
       {"a:2\nb.site:1\n"s, "a slots=2\nb.site slots=1"s, "a\na\nb.site\n"s, "a\nb.site\na\n"s,
        "a:2\r\nb.site\r\n"s, "a:2\rb.site\r"s, "\xef\xbb\xbf"s + "a:2\nb.site\n",
        in_utf16("a:2\r\nb.site\r\n"), "# rack 1\n\n  a\tslots = 2  # two\n \n#c\nb.site#one\n\n"s,
        "a cpu=2\nb.site : 1\n"s}) {
    Result<Hosts> hosts = read_text(text);
    ASSERT_TRUE(hosts.ok()) << hosts.status().message();
    EXPECT_EQ(*hosts, (Hosts{{"a", 2}, {"b.site", 1}})) << quote(text);
  }
  EXPECT_EQ(*read_text("me@10.0.0.1 max_slots=4\nb slots=1 max-slots=3"),
            (Hosts{{"me@10.0.0.1", 4, 4}, {"b", 1, 3}}));
}

TEST(Hostfile, AMistakeGetsItsLineAndItsCause) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"a\r\n\r\n# c\r\nb:two", "line 4: ':' needs a number from 1 to 1048576, not 'two'"},
      {"a slots=0", "line 1: slots needs a number"},
      {"a slots=", "line 1: slots needs a number"},
      {"a:", "line 1: ':' needs a number"},
      {"a 4", "line 1: '4' cannot follow a host"},
      {"a slot=4", "line 1: 'slot' cannot follow a host"},
      {"a:2 slots=4", "line 1: slots gives a number that the host already has"},
      {"a slots=4 max_slots=2", "line 1: slots is more than max_slots"},
      {"a\ngpu[01-04]", "line 2: 'gpu[01-04]' is no host's name or IPv4 address; 'scontrol show hostnames'"},
      {"-oProxyCommand", "is no host's name"},
      {"a;reboot", "is no host's name"},
      {"a\0b"s, "is no host's name"},
      {"a:1048576\nb", "line 2: the hosts have more than 1048576 slots"},
      {"# nothing\n", "it names no host"},
      {"\xff\xfe"s + "a", "save it as UTF-8"}};
  for (const auto& [text, cause] : mistakes) {
    EXPECT_THAT(std::string(read_text(text).status().message()),
                AllOf(HasSubstr("/hosts': "), HasSubstr(cause)));
  }
}

std::string random_text(std::mt19937& random, const Words& pieces) {
  std::string text;
  for (auto count = random() % 10; count > 0; --count) {
    text +=
        random() % 16 == 0 ? std::string(1, static_cast<char>(random())) : pieces[random() % pieces.size()];
  }
  return text;
}

TEST(Hostfile, AnyTextIsRefusedOrGivesHostsThatCanBeWrittenBack) {
  const Words pieces = {"a", "b", ":", "=", " ",       "\n",          "\r",
                        "#", "2", "0", "-", " slots=", " max_slots=", "99999999999999999999"};
  std::mt19937 random(1);
  int accepted = 0;
  for (int turn = 0; turn < 20'000; ++turn) {
    Result<Hosts> hosts = launcher::parse_hostfile(random_text(random, pieces));
    if (hosts.ok()) {
      ++accepted;
      std::string list;
      for (Host& host : *hosts) {
        list += concat(host.name, ':', host.slots, ',');
        host.most_ranks.reset();
      }
      Result<Hosts> again = launcher::parse_host_list(list);
      ASSERT_TRUE(again.ok() && *again == *hosts) << list;
    }
  }
  EXPECT_GT(accepted, 1000);
}

// The host of each rank, or the failure.
std::string hosts_for(const Words& words) {
  Result<launcher::Options> options = launcher::parse_options(words + Words{"program"});
  Result<launcher::Layout> layout = options.ok() ? launcher::lay_out(*options) : options.status();
  std::string text(layout.status().message());
  for (const int place : layout.ok() ? layout->host_of_each_rank() : std::vector<int>()) {
    text += layout->hosts[place].name;
  }
  return text;
}

TEST(HostsOfRanks, FollowSlotsAndFlags) {
  EXPECT_EQ(hosts_for({"-H", "a:2,b:3"}), "aabbb");
  EXPECT_EQ(hosts_for({"-H", "a:2,b:3,c", "-n", "3"}), "aab");
  EXPECT_EQ(hosts_for({"-H", "a:2,b:2", "-n", "7"}), "aaaabbb");
  EXPECT_EQ(hosts_for({"-hosts", "a,b", "-n", "5"}), "ababa");
  EXPECT_EQ(hosts_for({"-hosts", "a,b", "-ppn", "3"}), "aaabbb");
  EXPECT_EQ(hosts_for({"-H", "a:8,b:8", "--map-by", "ppr:2:node"}), "aabb");
  EXPECT_EQ(hosts_for({"-H", "a:8,b:8", "--map-by", "node", "-n", "3"}), "aba");
  EXPECT_EQ(hosts_for({"-H", "a:2,b:2", "-n", "2", "first", ":"}), "aab");
  EXPECT_THAT(hosts_for({"-H", "a:1,b:3", "--map-by", "node"}), HasSubstr("would give 'a' 2 ranks"));
  EXPECT_THAT(hosts_for({"-H", "a max_slots=2", "-n", "3"}), HasSubstr("max_slots allow 2 ranks, not 3"));
  EXPECT_EQ(hosts_for({"-H", "a max_slots=2,b slots=2", "-n", "6"}), "aabbbb");
  EXPECT_EQ(hosts_for({"-H", "a max_slots=1,b", "-n", "4"}), "abbb");
  EXPECT_EQ(launcher::parse_host_list("localhost,b,127.0.0.1")->front().slots, 2);
  EXPECT_THAT(hosts_for({"-H", "a,b", "-ppn", "1048576"}), HasSubstr("not 2097152"));
}

TEST(HandOver, AnyWordTravelsAsPlainText) {
  std::mt19937 random(2);
  for (int turn = 0; turn < 2000; ++turn) {
    const std::string word = random_text(random, {"%", "+", ":", " ", "'", "-n", "4"});
    EXPECT_THAT(launcher::escape_word(word), testing::MatchesRegex("[+][-_./%[:alnum:]]*"));
    EXPECT_EQ(launcher::unescape_word(launcher::escape_word(word)), word);
  }
  for (const char* damaged : {"", "a", "+%", "+%4", "+%4g"}) {
    EXPECT_EQ(launcher::unescape_word(damaged), std::nullopt) << damaged;
  }
}

// With only these engines on PATH, each of which prints its name. Our own prints "ran".
std::string engine_among(const Words& engines, const Words& variables, const Words& flags) {
  const Scratch scratch;
  for (const std::string& engine : engines) {
    scratch.write(engine, concat("#!/bin/sh\necho ", engine, "\n"), true);
  }
  const Words start = Words{"env", "-u", "SLURM_JOB_ID", "PATH=" + scratch.path()} + variables;
  const CommandResult result =
      run({start + Words{mpiexec_path(), "-n", "1"} + flags + Words{"/bin/echo", "ran"}});
  return result.output + result.errors;
}

TEST(HandOver, TheEngineFitsTheMachine) {
  const Words all{"srun", "mpiexec.hydra", "mpirun.openmpi"};
  const Words hosts{"-hosts", "a.invalid,b.invalid"};
  const Words allocation{"SLURM_JOB_ID=1", "SLURM_JOB_NUM_NODES=2", "SLURMD_NODENAME=a"};
  EXPECT_EQ(engine_among(all, {}, {}), "ran\n");
  EXPECT_EQ(engine_among(all, {}, hosts), "mpiexec.hydra\n");
  EXPECT_EQ(engine_among(all, {}, hosts + Words{"--engine", "openmpi"}), "mpirun.openmpi\n");
  EXPECT_EQ(engine_among({"ompi_info", "mpirun"}, {}, hosts), "mpirun\n");
  EXPECT_THAT(engine_among({"srun", "mpirun"}, {}, hosts), HasSubstr("mpiexec.hydra or Open MPI's mpirun"));
  EXPECT_EQ(engine_among(all, allocation, {}), "srun\n");
  EXPECT_EQ(engine_among(all, allocation, hosts), "srun\n");
  EXPECT_EQ(engine_among(all, allocation, {"--engine", "own"}), "ran\n");
  EXPECT_EQ(engine_among(all, allocation + Words{"SLURM_JOB_NUM_NODES=1"}, {}), "ran\n");
  const Words in_a_step = allocation + Words{"SLURM_STEP_ID=0", "SLURM_STEP_NUM_TASKS=2"};
  EXPECT_EQ(engine_among(all, in_a_step, {}), "ran\n");
  EXPECT_EQ(engine_among(all, in_a_step + Words{"SLURM_PTY_PORT=1"}, {}), "srun\n");
  EXPECT_EQ(engine_among(all, allocation + Words{"SLURM_STEP_NUM_TASKS=2", "MPIEXEC_SLURM_JOB=9"}, {}),
            "srun\n");
  EXPECT_EQ(engine_among(all, allocation, {"--engine", "own", mpiexec_path()}), "ran\n");
  EXPECT_THAT(engine_among({}, allocation, {}), HasSubstr("srun is not on PATH; '--engine own'"));
}

TEST(HandOver, TheTimeLimitAndTheEnginesExitCodeHold) {
  const Scratch scratch;
  const auto code_under = [&](const std::string& script, const std::string& limit) {
    scratch.write("mpiexec.hydra", "#!/bin/sh\n" + script, true);
    return run({{"env", "PATH=" + scratch.path(), mpiexec_path(), "--engine=hydra", limit, "true"}})
        .exit_code;
  };
  EXPECT_EQ(code_under("exit 5", "--timeout=100"), 5);
  EXPECT_EQ(code_under("exec /bin/sleep 100", "--timeout=1"), 110);
}

}  // namespace
}  // namespace weft::test
