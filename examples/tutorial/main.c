#include "normalize.h"

#include <stdio.h>

int main(void) {
  int32_t points[] = {3, 4, 0, -2};
  int64_t sizes[] = {2, 2};
  TenonValue argument = tenonTensor(TenonInt32, 2, sizes, points), result;
  const char *error = normalize_main(&argument, &result);
  if (error) {
    fprintf(stderr, "%s\n", error);
    return 1;
  }
  const float *unit = result.data;
  printf("(%g, %g) (%g, %g)\n", unit[0], unit[1], unit[2], unit[3]);
  normalize_free(result.data);
  return 0;
}
