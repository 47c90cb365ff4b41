// What a function takes and returns, for a caller at run time. This header is
// C.

#ifndef TENON_RUNTIME_DESCRIPTION_H
#define TENON_RUNTIME_DESCRIPTION_H

// A standalone library's header has that file's text before this one's.
#ifndef TENON_RUNTIME_VALUE_H
#include "tenon/Runtime/Value.h"
#endif

#include <stddef.h>

typedef struct TenonParameter {
  /// Empty if the program gives it none.
  const char *name;
  TenonDtype dtype;
  /// `TenonNumberRank` for a number.
  int32_t rank;
  /// The range of each size. The two are equal for a static one, and the second
  /// is INT64_MAX where there is no limit.
  int64_t minSizes[TenonMaxRank], maxSizes[TenonMaxRank];
  /// 1 for an argument that a call updates, such as a model's state.
  int32_t isMutated;
} TenonParameter;

typedef struct TenonSignature {
  const char *name;
  size_t argumentCount, resultCount;
  const TenonParameter *arguments, *results;
} TenonSignature;

#endif // TENON_RUNTIME_DESCRIPTION_H
