#include "tokenizer.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MaxCount = 1 << 24, MaxTokenLength = 1 << 12 };

static int readCount(FILE *file, int32_t *count, int32_t most) {
  if (fread(count, sizeof *count, 1, file) == 1 && *count > 0 && *count <= most)
    return 1;
  *count = 0;
  return 0;
}

static int readContents(FILE *file, Tokenizer *tokenizer) {
  if (!readCount(file, &tokenizer->tokenCount, MaxCount) ||
      !readCount(file, &tokenizer->mergeCount, MaxCount))
    return 0;
  size_t merges = tokenizer->mergeCount;
  tokenizer->tokens = calloc(tokenizer->tokenCount, sizeof(Token));
  tokenizer->merges = calloc(merges, sizeof(Merge));
  if (!tokenizer->tokens || !tokenizer->merges)
    return 0;
  for (int32_t number = 0; number < tokenizer->tokenCount; ++number) {
    Token *token = &tokenizer->tokens[number];
    if (!readCount(file, &token->length, MaxTokenLength))
      return 0;
    token->bytes = malloc(token->length);
    if (!token->bytes || fread(token->bytes, token->length, 1, file) != 1)
      return 0;
  }
  return fread(tokenizer->merges, sizeof(Merge), merges, file) == merges;
}

int readTokenizer(const char *path, Tokenizer *tokenizer) {
  *tokenizer = (Tokenizer){0};
  FILE *file = fopen(path, "rb");
  if (!file)
    return 0;
  int isWhole = readContents(file, tokenizer);
  fclose(file);
  if (!isWhole)
    freeTokenizer(tokenizer);
  return isWhole;
}

void freeTokenizer(Tokenizer *tokenizer) {
  for (int32_t number = 0; tokenizer->tokens && number < tokenizer->tokenCount;
       ++number)
    free(tokenizer->tokens[number].bytes);
  free(tokenizer->tokens);
  free(tokenizer->merges);
}

int64_t findToken(const Tokenizer *tokenizer, const char *bytes,
                  size_t length) {
  for (int32_t number = 0; number < tokenizer->tokenCount; ++number) {
    const Token *token = &tokenizer->tokens[number];
    if ((size_t)token->length == length && !memcmp(token->bytes, bytes, length))
      return number;
  }
  return -1;
}

typedef enum Kind { End, Space, Digit, Letter, Other } Kind;

static Kind classify(char character) {
  unsigned char byte = character;
  if (byte == 0)
    return End;
  if (isspace(byte))
    return Space;
  if (isdigit(byte))
    return Digit;
  return isalpha(byte) || byte > 127 ? Letter : Other;
}

/// The length of the word that starts `text`.
static size_t measureWord(const char *text) {
  static const char *const endings[] = {"'s", "'t",  "'re", "'ve",
                                        "'m", "'ll", "'d"};
  for (size_t index = 0; index < sizeof endings / sizeof *endings; ++index)
    if (!strncmp(text, endings[index], strlen(endings[index])))
      return strlen(endings[index]);
  // A word takes one space before it.
  size_t length = text[0] == ' ' && classify(text[1]) >= Letter;
  Kind kind = classify(text[length]);
  if (kind == Digit)
    return 1;
  while (classify(text[length]) == kind)
    ++length;
  return length -
         (kind == Space && length > 1 && classify(text[length]) >= Letter);
}

static size_t encodeWord(const Tokenizer *tokenizer, const char *word,
                         size_t length, int64_t *tokens) {
  size_t count = 0;
  // The vocabulary lacks a few control characters, which are dropped.
  for (size_t index = 0; index < length; ++index) {
    tokens[count] = findToken(tokenizer, word + index, 1);
    count += tokens[count] >= 0;
  }
  for (int32_t rank = 0; rank < tokenizer->mergeCount && count > 1; ++rank) {
    const Merge *merge = &tokenizer->merges[rank];
    size_t kept = 0;
    for (size_t index = 0; index < count; ++index) {
      int joins = index + 1 < count && tokens[index] == merge->left &&
                  tokens[index + 1] == merge->right;
      tokens[kept++] = joins ? merge->result : tokens[index];
      index += joins;
    }
    count = kept;
  }
  return count;
}

size_t encode(const Tokenizer *tokenizer, const char *text, int64_t *tokens) {
  size_t count = 0;
  while (*text) {
    size_t length = measureWord(text);
    count += encodeWord(tokenizer, text, length, tokens + count);
    text += length;
  }
  return count;
}
