// The redirection and the compiler wrappers, in a moved copy of the tree with stand-ins for the MPI
// libraries.

#include <gmock/gmock.h>
#include <gnu/libc-version.h>
#include <unistd.h>

#include <cstring>

#include "host/base/text.h"
#include "tests/tools/launch.h"

namespace weft::test {
namespace {

using testing::HasSubstr;

constexpr const char* kCaller = R"(#include <stdio.h>
const char* vendor(void);
int main(int count, char** words) { puts(vendor()); while (--count) puts(*++words); })";

constexpr const char* kOpener = R"(#include <dlfcn.h>
#include <stdio.h>
int main(int count, char** words) {
  void* library = dlopen(words[1], RTLD_NOW);
  puts(library ? ((const char* (*)(void))dlsym(library, "vendor"))() : dlerror());
})";

class Installation : public testing::Test {
 protected:
  std::string compile(const std::string& name, const std::string& source, const Words& flags) const {
    std::string path = tree_.place(name);
    const CommandResult result =
        run({.arguments = Words{"cc", "-xc", "-", "-xnone", "-o", path} + flags, .input = source});
    EXPECT_EQ(result.exit_code, 0) << result.errors;
    return path;
  }

  std::string library(const std::string& name, const std::string& source, const Words& flags = {}) const {
    const std::string soname = name.substr(name.rfind('/') + 1);
    return compile(name, source, Words{"-shared", "-fPIC", "-Wl,-soname," + soname} + flags);
  }

  std::string mpi_library(const std::string& name, const std::string& vendor) const {
    return library(name, "const char* vendor(void) { return \"" + vendor + "\"; }");
  }

  // An RPATH, unlike a RUNPATH, beats LD_LIBRARY_PATH.
  std::string program(const std::string& source, const Words& flags) const {
    return compile("program", source,
                   flags + Words{"-Wl,--disable-new-dtags,-rpath," + tree_.place("other/")});
  }

  std::string launched(const Words& command, const Words& environment = {}) const {
    const CommandResult result = run({Words{launcher_} + command, environment});
    return result.output + result.errors;
  }

  Scratch tree_;
  std::string launcher_ = tree_.copy_built("bin/mpiexec");
  std::string redirect_ = tree_.copy_built("lib/weft/libweft_redirect.so");
};

using Redirect = Installation;
using Wrapper = Installation;

TEST_F(Redirect, EveryAbiGetsWeftsLibraryPastAnRpath) {
  mpi_library("lib/weft/mpich/libmpi.so.12", "Weft for MPICH");
  mpi_library("lib/weft/openmpi/libmpi.so.40", "Weft for Open MPI");
  mpi_library("lib/libmpi_abi.so.1", "Weft");
  for (const auto& [soname, vendor] : {std::pair{"libmpi.so.12", "Weft for MPICH\n"},
                                       {"libmpich.so.12", "Weft for MPICH\n"},
                                       {"libmpi.so.40", "Weft for Open MPI\n"},
                                       {"libmpi_abi.so.1", "Weft\n"},
                                       {"libmpi.so.120", "other\n"}}) {
    const std::string path = program(kCaller, {mpi_library(concat("other/", soname), "other")});
    EXPECT_EQ(run({{path}}).output, "other\n");
    EXPECT_EQ(launched({"sh", "-c", "\"$0\"; true", path}), vendor);
  }
}

TEST_F(Redirect, ALibraryOpenedByPathOrThroughALinkIsRedirectedToo) {
  const std::string core = library("lib/libweft_mpi.so", R"(const char* name(void) { return "Weft"; })");
  library("lib/weft/mpich/libmpi.so.12",
          "const char* name(void); const char* vendor(void) { return name(); }",
          {core, "-Wl,-rpath,$ORIGIN/../.."});
  const std::string other = mpi_library("other/libmpi.so.12.6.2", "other");
  const std::string link = tree_.place("other/libmpi.so");
  ASSERT_EQ(symlink(other.c_str(), link.c_str()), 0);
  const std::string opener = program(kOpener, {"-ldl"});
  for (const std::string& name : Words{other, link, "libmpi.so", "libmpi.so.12"}) {
    EXPECT_EQ(launched({opener, name}), "Weft\n") << name;
  }
}

#ifdef __x86_64__
TEST_F(Redirect, CallsGoStraightToTheLibrary) {
  if (strverscmp(gnu_get_libc_version(), "2.35") < 0) {
    GTEST_SKIP() << "this glibc sends lazily bound calls through the loader";
  }
  mpi_library("lib/libmpi_abi.so.1", "Weft");
  // The table has three entries for the loader, and then one for each function that the program calls.
  const std::string source = R"(#define _GNU_SOURCE
    #include <dlfcn.h>
    #include <link.h>
    const char* vendor(void);
    int main(void) {
      const ElfW(Dyn)* entry = _DYNAMIC;
      while (entry->d_tag != DT_PLTGOT) ++entry;
      void** table = (void**)entry->d_un.d_ptr;
      vendor();
      void* function = dlsym(RTLD_DEFAULT, "vendor");
      return table[3] != function && table[4] != function;
    })";
  const std::string mpi = mpi_library("other/libmpi_abi.so.1", "other");
  EXPECT_EQ(launched({program(source, {mpi, "-ldl", "-Wl,-z,lazy"})}), "");
}
#endif

TEST_F(Redirect, AMissingPartIsAnErrorNotAFallBackToAnotherMpi) {
  const std::string path = program(kCaller, {mpi_library("other/libmpi.so.40", "other")});
  EXPECT_THAT(launched({path}), HasSubstr("lib/weft/openmpi/libmpi.so.40: cannot open"));
  ASSERT_EQ(unlink(redirect_.c_str()), 0);
  EXPECT_THAT(launched({path}), HasSubstr("installation is incomplete"));
}

TEST_F(Redirect, TheUsersLoaderSettingsAreKept) {
  const std::string audit = library("audit.so", "unsigned la_version(unsigned version) { return version; }");
  // Through a nested launcher, which must not list the redirection twice.
  const Words inner = {"sh", "-c", R"(LD_AUDIT="$LD_AUDIT:$1" exec "$0" printenv LD_AUDIT GLIBC_TUNABLES)",
                       launcher_, audit};
  const std::string settings = launched(inner, {"GLIBC_TUNABLES=glibc.malloc.arena_max=3"});
  EXPECT_THAT(lines_of(settings),
              testing::ElementsAre(audit + ':' + redirect_, HasSubstr(":glibc.malloc.arena_max=3")));
}

TEST_F(Redirect, LibrariesWithStaticThreadLocalStorageStillLoad) {
  mpi_library("lib/libmpi_abi.so.1", "Weft");
  const std::string mpi = mpi_library("other/libmpi_abi.so.1", "other");
  for (const int size_bytes : {2700, 5000, 1'000'000}) {
    const std::string source =
        concat("__thread char area[", size_bytes, "]; char* own_area(void) { return area; }");
    const std::string hungry = library("other/libhungry.so", source, {"-ftls-model=initial-exec"});
    const std::string path = program(kCaller, {"-Wl,--no-as-needed", hungry, mpi});
    EXPECT_EQ(launched({path, "a b", ""}), "Weft\na b\n\n") << size_bytes;
  }
}

TEST_F(Redirect, AProgramThatHasStartedIsNeverStartedAgain) {
  const std::string late = library("late.so", R"(__thread char area[100000] = "late";
                                                 const char* vendor(void) { return area; })");
  const std::string greeting = R"(
    __attribute__((constructor)) void greet(void) { puts("started"); fflush(stdout); })";
  EXPECT_EQ(launched({program(kOpener + greeting, {"-ldl"}), late}), "started\nlate\n");
}

TEST_F(Redirect, ThreadsWithTheSmallestStackStillStart) {
  const std::string path = program(R"(#include <limits.h>
    #include <pthread.h>
    void* idle(void* argument) { return argument; }
    int main(void) {
      pthread_attr_t small;
      pthread_t thread;
      pthread_attr_init(&small);
      pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
      return pthread_create(&thread, &small, idle, 0);
    })",
                                   {"-pthread"});
  EXPECT_EQ(launched({path}), "");
}

TEST_F(Redirect, ProgramsBuiltWithSanitizersRun) {
  mpi_library("lib/libmpi_abi.so.1", "Weft");
  const std::string mpi = mpi_library("other/libmpi_abi.so.1", "other");
  for (const char* sanitizer : {"-fsanitize=address,undefined", "-fsanitize=thread"}) {
    const std::string path = program(kCaller, {sanitizer, mpi});
    if (run({{path}}).output != "other\n") {
      GTEST_SKIP() << sanitizer << " does not work on this machine";
    }
    EXPECT_EQ(launched({path}), "Weft\n") << sanitizer;
  }
}

TEST_F(Wrapper, BuildsProgramsThatRunWithNoSetting) {
  tree_.write("include/mpi.h", "#ifdef __cplusplus\nextern \"C\"\n#endif\nconst char* vendor(void);\n");
  ASSERT_EQ(
      symlink(mpi_library("lib/libmpi_abi.so.1", "Weft").c_str(), tree_.place("lib/libmpi_abi.so").c_str()),
      0);
  mpi_library("lib/libweft.so", "Weft");
  const std::string text = "#include <mpi.h>\n#include <stdio.h>\nint main() { puts(vendor()); }\n";
  const std::string path = tree_.place("program");
  for (const auto& [name, file] : {std::pair{"bin/mpicc", "main.c"}, {"bin/mpicxx", "main.cpp"}}) {
    const std::string wrapper = tree_.copy_built(name);
    const Words arguments = {tree_.write(file, text), "-o", path};
    const std::string shown = run({Words{wrapper, "-show"} + arguments}).output;
    for (const Words& command : {Words{wrapper} + arguments, Words{"sh", "-c", shown}}) {
      EXPECT_EQ(run({command}).errors, "");
      EXPECT_EQ(run({{path}}).output, "Weft\n") << command.back();
      unlink(path.c_str());
    }
  }
}

TEST_F(Wrapper, LinkFlagsAreGivenOnlyWhenLinking) {
  const std::string mpicc = tree_.copy_built("bin/mpicc");
  EXPECT_THAT(run({{mpicc, "-show"}}).output, HasSubstr(" -lmpi_abi\n"));
  for (const char* flag : {"-c", "-E", "-S"}) {
    EXPECT_EQ(run({{mpicc, flag, "-show", "a.c"}, {"WEFT_CC="}}).output,
              concat("cc -I\"", tree_.path(), "/include\" ", flag, " a.c\n"));
  }
  EXPECT_EQ(run({{mpicc, "-v"}}).exit_code, 0);
}

TEST_F(Wrapper, AVariableChoosesTheCompiler) {
  const Words choices = {"WEFT_CC=echo for C", "WEFT_CXX=echo for C++"};
  EXPECT_THAT(run({{built("bin/mpicc"), "a.c"}, choices}).output, testing::StartsWith("for C -I"));
  EXPECT_THAT(run({{built("bin/mpicxx"), "a.c"}, choices}).output, testing::StartsWith("for C++ -I"));

  EXPECT_THAT(run({{built("bin/mpicc"), "-show"}, {"WEFT_CC=/opt/nvcc"}}).output,
              HasSubstr(" -Xlinker -rpath "));

  const CommandResult missing = run({{built("bin/mpicc"), "a.c"}, {"WEFT_CC=weft-no-such"}});
  EXPECT_EQ(missing.exit_code, 127);
  EXPECT_THAT(missing.errors, HasSubstr("mpicc: cannot run the compiler 'weft-no-such'"));
}

}  // namespace
}  // namespace weft::test
