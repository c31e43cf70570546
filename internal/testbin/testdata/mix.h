#define INLINE static inline __attribute__((always_inline))

#ifdef __cplusplus
extern "C" {
#endif
void probe(int), note(int);
void give_up(int) __attribute__((cold));
int scan(const int *, int);
#ifdef __cplusplus
}
#endif

INLINE int square(int n) {
  probe(n);
  return n * n;
}

INLINE int mix(int a, int b) {
  if (__builtin_expect(a > 1000, 0))
    give_up(a);
  return square(a + b) ^ b;
}
