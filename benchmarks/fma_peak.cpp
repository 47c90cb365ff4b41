// Prints the GFLOP/s that all threads reach on f32 FMAs that touch no memory.

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

/// There are enough independent chains to hide the latency of the FMA units.
#if defined(__aarch64__)
static constexpr int kLanes = 4, kChains = 24;
#define IN_REGISTER "+w"
#elif defined(__AVX512F__)
static constexpr int kLanes = 16, kChains = 12;
#define IN_REGISTER "+v"
#else
static constexpr int kLanes = 8, kChains = 12;
#define IN_REGISTER "+v"
#endif
using Vector = float __attribute__((vector_size(4 * kLanes)));

static constexpr long kSteps = 20'000'000;

static void spin() {
  std::array<Vector, kChains> totals{};
  Vector factor{};
  for (long step = 0; step < kSteps; ++step) {
#pragma unroll
    for (Vector &total : totals) {
      total += factor * factor;
      asm volatile("" : IN_REGISTER(total), IN_REGISTER(factor));
    }
  }
}

int main(int argc, char **argv) {
  long count = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 1;
  auto start = std::chrono::steady_clock::now();
  {
    std::vector<std::jthread> threads(count);
    for (std::jthread &thread : threads)
      thread = std::jthread(spin);
  }
  std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  std::printf("%f\n", 2e-9 * kLanes * kChains * kSteps * count / took.count());
}
