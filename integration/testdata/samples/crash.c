// Crashes in a library, and prints its stack in each way that a signal handler can.
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int load(const int *);

static void report(int signal) {
  void *stack[5];
  int depth = backtrace(stack, 5);
  char **lines = backtrace_symbols(stack, depth);
  FILE *symbols = fopen("symbols.log", "w"), *raw = fopen("raw.log", "w");
  FILE *maps = fopen("/proc/self/maps", "r"), *copy = fopen("maps", "w");
  for (int i = 0; i < depth; i++) {
    fprintf(symbols, "%s\n", lines[i]);
    fprintf(raw, "%d: %p - <unknown>\n", i, stack[i]);
  }
  for (int c; (c = getc(maps)) != EOF;)
    putc(c, copy);
  backtrace_symbols_fd(stack, depth, 2);
  exit(0);
}

static inline __attribute__((always_inline)) int fetch(const int *p) {
  return load(p)
    + 1;
}

int main(int argc, char **argv) {
  signal(SIGSEGV, report);
  return fetch((int *)argv[argc]);
}
