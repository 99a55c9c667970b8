// Prints the CPUs that this process may run on.

#include <sched.h>
#include <stdio.h>

int main(void) {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) {
    return 1;
  }
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &cpus)) {
      printf("%d ", cpu);
    }
  }
  puts("");
  return 0;
}
