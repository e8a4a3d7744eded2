// Prints the float64 fused multiply-adds a second that all cores can do from registers alone.
#include <algorithm>
#include <cstdio>
#include <omp.h>

#ifdef __AVX512F__
constexpr int width = 8;
#else
constexpr int width = 4;
#endif
typedef double Vector __attribute__((vector_size(8 * width)));

int main() {
  constexpr int chains = 12, rounds = 20'000'000;
  volatile double source = 0.999, sink;
  double best = 0;
  for (int trial = 0; trial < 10; trial++) {
    double start = omp_get_wtime();
#pragma omp parallel
    {
      Vector factor = Vector{} + source, sums[chains];
      for (Vector &sum : sums) sum = Vector{} + source;
      for (int round = 0; round < rounds; round++)
#pragma GCC unroll 12
        for (Vector &sum : sums) sum = sum * factor + factor;
      for (Vector &sum : sums)
        for (int lane = 0; lane < width; lane++) sink = sum[lane];
    }
    best = std::max(best, 1.0 * omp_get_max_threads() * width * chains * rounds / (omp_get_wtime() - start));
  }
  std::printf("%g\n", best);
}
