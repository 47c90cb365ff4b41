// Prints the embedding of a sentence, given as the numbers of its tokens.

#include "minilm.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  int64_t sizes[] = {1, argc - 1};
  int64_t *tokens = calloc(argc, sizeof *tokens);
  for (int index = 1; index < argc; ++index)
    tokens[index - 1] = atol(argv[index]);

  TenonValue input = tenonTensor(TenonInt64, 2, sizes, tokens), output;
  const char *error = minilm_main(&input, &output);
  free(tokens);
  if (error) {
    fprintf(stderr, "%s\n", error);
    return 1;
  }
  const float *embedding = output.data;
  for (int64_t index = 0; index < output.sizes[1]; ++index)
    printf("%f\n", embedding[index]);
  minilm_free(output.data);
  return 0;
}
