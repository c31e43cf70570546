#include "mix.h"

namespace db {

struct Index {
  struct Page;
  explicit Index(int n) : size(n) { note(n); }
  __attribute__((noinline)) virtual ~Index() { note(size); }
  __attribute__((noinline)) int build(int n);
  __attribute__((noinline)) int build(long n) { return build(int(n)) + 1; }
  __attribute__((noinline)) int operator+(int n) const { return square(size + n) + 1; }
  int size;
};

struct Index::Page {
  __attribute__((always_inline)) int fill(int n) { return mix(n, 7) + 1; }
};

template <class T, class F> __attribute__((noinline)) T each(T n, F visit) {
  T total = 0;
  for (T i = 0; i < n; i++)
    total += visit(i);
  return total;
}

namespace {
struct Hidden {
  __attribute__((always_inline)) int touch(int n) { note(n); return n + 2; }
};
}

int Index::build(int n) {
  return Page().fill(n) + each(n, [&](int i) { return Hidden().touch(i + size); });
}

}

void operator delete(void *) noexcept {}
void operator delete(void *, decltype(sizeof 0)) noexcept {}

int main(int argc, char **) {
  db::Index index(argc);
  return index.build(long(argc)) + (index + argc) == 1;
}
