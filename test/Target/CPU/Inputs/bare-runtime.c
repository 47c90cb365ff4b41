// Prints the integer that a module's `main` returns. It stands in for Tenon's
// runtime, with one thread and no frees.

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
void *_mlir_memref_to_llvm_alloc(int64_t bytes) { return malloc(bytes); }
void _mlir_memref_to_llvm_free(void *memory) { free(memory); }
void tenon_entry_main(const int64_t *arguments, int64_t *results);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

void *tenonScratch(int64_t slot, int64_t bytes) { return malloc(bytes); }
void tenonEnterKernel(const char *label) {}
void tenonRequireMatrixTiles(void) {}
void tenonParallelFor(void (*task)(void *, int64_t), void *captured,
                      int64_t count) {
  for (int64_t number = 0; number < count; ++number)
    task(captured, number);
}

int main(void) {
  int64_t result = 0;
  tenon_entry_main(NULL, &result);
  printf("%" PRId64 " differ\n", result);
  return 0;
}
