// Byte-level BPE, with the rules for words that GPT-2 and SmolLM2 share, and
// SmolLM2's that each digit is a word. Every character outside ASCII counts as
// a letter.
//
// Its file is little-endian 32-bit integers and bytes: the number of tokens and
// of merges; the length and the bytes of each token; and for each merge in
// order its two tokens and their result.

#ifndef TENON_EXAMPLES_CHAT_TOKENIZER_H
#define TENON_EXAMPLES_CHAT_TOKENIZER_H

#include <stddef.h>
#include <stdint.h>

typedef struct Token {
  int32_t length;
  char *bytes;
} Token;

typedef struct Merge {
  int32_t left, right, result;
} Merge;

typedef struct Tokenizer {
  int32_t tokenCount, mergeCount;
  Token *tokens;
  Merge *merges;
} Tokenizer;

/// Returns 0 if the file cannot be read, or is cut short.
int readTokenizer(const char *path, Tokenizer *tokenizer);
void freeTokenizer(Tokenizer *tokenizer);

/// The token that is exactly these bytes, or -1.
int64_t findToken(const Tokenizer *tokenizer, const char *bytes, size_t length);
/// Writes at most one token for each byte of `text`, and returns how many.
size_t encode(const Tokenizer *tokenizer, const char *text, int64_t *tokens);

#endif // TENON_EXAMPLES_CHAT_TOKENIZER_H
