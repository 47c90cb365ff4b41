// Two models in one program, called from several threads.

#include "first.h"
#include "lib2-nd.h"

#include <pthread.h>
#include <stdio.h>

static void *countWrong(void *seed) {
  intptr_t wrong = 0;
  for (int32_t turn = 0; turn < 1000; ++turn) {
    int32_t elements[] = {turn, (int32_t)(intptr_t)seed}, divisor = turn % 2;
    int64_t size = 2;
    TenonValue result,
        arguments[] = {tenonTensor(TenonInt32, 1, &size, elements),
                       tenonTensor(TenonInt32, 0, NULL, &divisor)};
    const char *error = first_main(arguments, &result);
    if (error) {
      wrong += divisor != 0;
      continue;
    }
    const int32_t *quotients = (const int32_t *)result.data;
    wrong += quotients[0] != elements[0] || quotients[1] != elements[1];
    first_free(result.data);
  }
  return (void *)wrong;
}

int main(void) {
  pthread_t threads[8];
  intptr_t wrong = 0;
  for (intptr_t index = 0; index < 8; ++index)
    pthread_create(&threads[index], NULL, countWrong, (void *)index);
  for (int index = 0; index < 8; ++index) {
    void *count = NULL;
    pthread_join(threads[index], &count);
    wrong += (intptr_t)count;
  }
  printf("%d wrong\n", (int)wrong);

  int32_t zero = 0;
  int64_t size = 1;
  TenonValue result, arguments[] = {tenonTensor(TenonInt32, 1, &size, &zero),
                                    tenonTensor(TenonInt32, 0, NULL, &zero)};
  puts(model2_nd_main(arguments, &result));
  arguments[1].dtype = TenonFloat32;
  puts(first_main(arguments, &result));
  arguments[0].data = NULL;
  puts(first_main(arguments, &result));
  puts(first_call("main", arguments, 1, &result, 1, NULL));
  puts(first_call("other", arguments, 2, &result, 1, NULL));
  if (!first____odd___(NULL, &result))
    printf("%d\n", (int)result.integer);
  return 0;
}
