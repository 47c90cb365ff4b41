// Prints the GB/s at which all threads read memory that no cache holds.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <thread>
#include <vector>

static constexpr size_t kWordsPerThread = 32 << 20, kWordsPerLine = 8;
/// One core needs several streams, and prefetches, to keep memory busy.
static constexpr size_t kStreams = 4, kWordsAhead = 256;

static void readAll(const std::vector<uint64_t> &words) {
  constexpr size_t length = kWordsPerThread / kStreams;
  uint64_t total = 0;
  for (size_t index = 0; index < length; index += kWordsPerLine) {
    for (size_t stream = 0; stream < kStreams; ++stream) {
      __builtin_prefetch(&words[stream * length + index + kWordsAhead]);
      total += words[stream * length + index];
    }
  }
  asm volatile("" : : "r"(total));
}

int main(int argc, char **argv) {
  long count = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 1;
  // A hypervisor may merge pages that are equal.
  std::vector<std::vector<uint64_t>> parts(count);
  uint64_t next = 0;
  for (std::vector<uint64_t> &words : parts) {
    words.resize(kWordsPerThread + kWordsAhead);
    std::iota(words.begin(), words.end(), next += words.size());
  }
  std::vector<double> rates;
  for (int round = 0; round < 9; ++round) {
    auto start = std::chrono::steady_clock::now();
    {
      std::vector<std::jthread> threads;
      threads.reserve(count);
      for (const std::vector<uint64_t> &words : parts)
        threads.emplace_back(readAll, std::cref(words));
    }
    std::chrono::duration<double> took =
        std::chrono::steady_clock::now() - start;
    rates.push_back(8e-9 * kWordsPerThread * double(count) / took.count());
  }
  std::ranges::sort(rates);
  std::printf("%f\n", rates[rates.size() / 2]);
}
