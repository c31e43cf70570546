#include "mix.h"

#ifndef OUTLINED
#define OUTLINED __attribute__((noinline, used))
#endif

volatile int sink;

OUTLINED void probe(int n) { sink += n; }
OUTLINED void note(int n) { sink ^= n; }
OUTLINED void give_up(int n) { sink = -n; }

INLINE int weigh(int n) { return n & 1 ? n * 3 + sink : n >> 1; }

int scan(const int *values, int count) {
  int total = 0;
  for (int i = 0; i < count && i < 5; i++)
    total += weigh(values[i]);
  return total;
}

int unused(int n) {
  return mix(n, sink) + mix(sink, n);
}
