// A PMI-1 client for the launcher's tests. Each argument is a step, NAME or NAME=VALUE, and a step written as
// "1:exit=3" is for rank 1 alone. It shares no code with the product.

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kBroken = 99, kMaxRanks = 64 };

static int pmi;
static int rank;
static int size;
static char store[256];
static char reply[2048];
static int process_exits[kMaxRanks];

static void require(int condition, const char* what) {
  if (!condition) {
    fprintf(stderr, "rank %d: %s failed; the last reply was '%s'\n", rank, what, reply);
    _exit(kBroken);
  }
}

static int number_in(const char* variable) {
  const char* value = getenv(variable);
  require(value != NULL, variable);
  return atoi(value);
}

// Sends a line in which '@' stands for the store's name.
static void send_line(const char* line) {
  const char* at = strchr(line, '@');
  if (at == NULL) {
    dprintf(pmi, "%s\n", line);
  } else {
    dprintf(pmi, "%.*s%s%s\n", (int)(at - line), line, store, at + 1);
  }
}

static const char* ask(const char* line) {
  send_line(line);
  size_t length = 0;
  do {
    require(length < sizeof reply && read(pmi, &reply[length], 1) == 1, line);
  } while (reply[length++] != '\n');
  reply[length - 1] = '\0';
  return reply;
}

static const char* field(const char* name) {
  const char* start = strstr(reply, name);
  require(start != NULL, name);
  return start + strlen(name);
}

static void init(const char* unused) {
  (void)unused;
  ask("cmd=init pmi_version=1 pmi_subversion=1");
  ask("cmd=get_my_kvsname");
  snprintf(store, sizeof store, "%s", field("kvsname="));
}

static void barrier(const char* unused) {
  (void)unused;
  require(strstr(ask("cmd=barrier_in"), "cmd=barrier_out") == reply, "barrier");
}

// Every rank gets a pidfd of every other, as the runtime does.
static void meet(const char* unused) {
  char line[128];
  require(size <= kMaxRanks, "meet");
  snprintf(line, sizeof line, "cmd=put kvsname=@ key=process%d value=%d", rank, getpid());
  ask(line);
  barrier(unused);
  for (int peer = 0; peer < size; ++peer) {
    snprintf(line, sizeof line, "cmd=get kvsname=@ key=process%d", peer);
    ask(line);
    process_exits[peer] = (int)syscall(SYS_pidfd_open, atoi(field("value=")), 0);
    require(process_exits[peer] >= 0, "pidfd_open");
  }
  barrier(unused);
}

static void finalize(const char* unused) {
  (void)unused;
  require(strstr(ask("cmd=finalize"), "cmd=finalize_ack") == reply, "finalize");
}

static void outlive(const char* peer) {
  struct pollfd ended = {process_exits[atoi(peer)], POLLIN, 0};
  poll(&ended, 1, -1);
}

static void say(const char* text) {
  dprintf(STDOUT_FILENO, "%s\n", text);
}

static void show_reply(const char* line) {
  say(ask(line));
}

static void abort_job(const char* code) {
  dprintf(pmi, "cmd=abort exitcode=%s message=some free text\n", code);
}

static void leave(const char* code) {
  _exit(atoi(code));
}

static void die(const char* number) {
  signal(atoi(number), SIG_DFL);
  raise(atoi(number));
}

static void ignore(const char* number) {
  signal(atoi(number), SIG_IGN);
}

static void hang(const char* unused) {
  (void)unused;
  for (;;) {
    pause();
  }
}

static void shell(const char* command) {
  require(system(command) == 0, command);
}

static const struct {
  const char* name;
  void (*perform)(const char* value);
} kSteps[] = {
    {"init", init}, {"barrier", barrier}, {"meet", meet},      {"finalize", finalize}, {"outlive", outlive},
    {"say", say},   {"ask", show_reply},  {"send", send_line}, {"abort", abort_job},   {"exit", leave},
    {"die", die},   {"ignore", ignore},   {"hang", hang},      {"shell", shell},
};

static void perform(const char* step) {
  const size_t length = strcspn(step, "=");
  for (size_t index = 0; index < sizeof kSteps / sizeof kSteps[0]; ++index) {
    if (strlen(kSteps[index].name) == length && strncmp(kSteps[index].name, step, length) == 0) {
      kSteps[index].perform(step[length] == '=' ? step + length + 1 : "");
      return;
    }
  }
  require(0, step);
}

int main(int count, char** steps) {
  pmi = number_in("PMI_FD");
  rank = number_in("PMI_RANK");
  size = number_in("PMI_SIZE");
  for (int index = 1; index < count; ++index) {
    char* rest = NULL;
    const long chosen = strtol(steps[index], &rest, 10);
    if (*rest != ':') {
      perform(steps[index]);
    } else if (chosen == rank) {
      perform(rest + 1);
    }
  }
  return 0;
}
