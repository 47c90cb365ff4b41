// Answers each line of its input, greedily. export.py writes the model.
//
//   chat decoder.tokens [the most tokens of an answer]

#include "decoder.h"
#include "tokenizer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MaxLine = 4096, MaxMarkup = 64 };

/// The arguments of the model: some tokens, and then the key-value cache. The
/// library has no state, so any number of conversations can share it.
typedef struct Conversation {
  size_t count;
  TenonValue *arguments;
} Conversation;

static void fail(const char *message) {
  fprintf(stderr, "chat: %s\n", message);
  exit(1);
}

static void *allocateZeros(size_t count, size_t bytes) {
  void *memory = calloc(count, bytes);
  if (!memory)
    fail("there is no memory for the conversation");
  return memory;
}

/// An empty cache is all zeros. Its pages take memory only once they are used.
static Conversation startConversation(void) {
  const TenonSignature *signature = decoder_signature("main");
  size_t count = signature->argumentCount;
  TenonValue *arguments = allocateZeros(count, sizeof(TenonValue));
  for (size_t index = 1; index < count; ++index) {
    const TenonParameter *state = &signature->arguments[index];
    size_t elements = 1;
    for (int32_t dim = 0; dim < state->rank; ++dim)
      elements *= state->minSizes[dim];
    size_t bytes = state->dtype == TenonInt64 ? sizeof(int64_t) : sizeof(float);
    arguments[index] = tenonTensor(state->dtype, state->rank, state->minSizes,
                                   allocateZeros(elements, bytes));
  }
  return (Conversation){count, arguments};
}

static void endConversation(Conversation conversation) {
  for (size_t index = 1; index < conversation.count; ++index)
    free(conversation.arguments[index].data);
  free(conversation.arguments);
}

/// Adds some tokens to the conversation, and returns the likeliest next one.
static int64_t advance(Conversation conversation, int64_t *tokens,
                       size_t count) {
  int64_t sizes[] = {1, (int64_t)count};
  conversation.arguments[decoder_main_arg_tokens] =
      tenonTensor(TenonInt64, 2, sizes, tokens);
  TenonValue result;
  const char *error = decoder_main(conversation.arguments, &result);
  if (error)
    fail(decoder_error_code() == TenonIndexError
             ? "the conversation has outgrown its cache"
             : error);
  const float *logits = result.data;
  int64_t best = 0;
  for (int64_t token = 1; token < result.sizes[0]; ++token)
    best = logits[token] > logits[best] ? token : best;
  decoder_free(result.data);
  return best;
}

int main(int argc, char **argv) {
  Tokenizer tokenizer;
  if (argc < 2 || !readTokenizer(argv[1], &tokenizer))
    fail("the first argument must be the file decoder.tokens");
  long most = argc > 2 ? strtol(argv[2], NULL, 10) : 256;
  // The marks around each turn in the ChatML format.
  const char *startMark = "<|im_start|>", *endMark = "<|im_end|>";
  int64_t start = findToken(&tokenizer, startMark, strlen(startMark)),
          end = findToken(&tokenizer, endMark, strlen(endMark));
  if (start < 0 || end < 0)
    fail("the model does not use the ChatML format");

  Conversation conversation = startConversation();
  static char line[MaxLine];
  static int64_t tokens[MaxLine + MaxMarkup];
  size_t count = 0;
  while (fgets(line, sizeof line, stdin)) {
    line[strcspn(line, "\r\n")] = 0;
    tokens[count++] = start;
    count += encode(&tokenizer, "user\n", tokens + count);
    count += encode(&tokenizer, line, tokens + count);
    tokens[count++] = end;
    count += encode(&tokenizer, "\n", tokens + count);
    tokens[count++] = start;
    count += encode(&tokenizer, "assistant\n", tokens + count);

    int64_t next = advance(conversation, tokens, count);
    for (long said = 0; said < most && next != end; ++said) {
      if (next < tokenizer.tokenCount)
        fwrite(tokenizer.tokens[next].bytes, tokenizer.tokens[next].length, 1,
               stdout);
      fflush(stdout);
      next = advance(conversation, &next, 1);
    }
    puts("");
    // The next call ends this turn.
    tokens[0] = end;
    count = 1 + encode(&tokenizer, "\n", tokens + 1);
  }
  endConversation(conversation);
  freeTokenizer(&tokenizer);
  return 0;
}
