#include "mix.h"

static const int table[] = {3, 1, 4, 1, 5};

__attribute__((noinline)) int work(int n) {
  int total = mix(n, 7);
  note(total);
  return total + scan(table, n);
}

int main(int argc, char **argv) {
  return work(argc) == 1;
}
