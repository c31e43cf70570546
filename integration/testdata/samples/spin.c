static inline __attribute__((always_inline)) unsigned stir(unsigned x) {
  __asm__ volatile(".rept 64; imul %0, %0; .endr" : "+r"(x));
  return x;
}

int main(int argc, char **argv) {
  unsigned x = argc;
  for (int i = 0; i < 4000000; i++)
    x = stir(x);
  return 0;
}
