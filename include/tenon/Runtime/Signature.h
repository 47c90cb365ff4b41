// What a compiled function takes and returns.

#ifndef TENON_RUNTIME_SIGNATURE_H
#define TENON_RUNTIME_SIGNATURE_H

#include "tenon/Runtime/ABI.h"
#include "tenon/Runtime/Description.h"
#include "tenon/Runtime/Failure.h"
#include "tenon/Runtime/Layout.h"

#include <vector>

namespace tenon::runtime {

struct Parameter {
  TenonDtype dtype = TenonFloat32;
  bool isNumber = false;
  std::vector<int64_t> shape;
  /// The strides that it must have, or else the order of its dimensions in
  /// dense memory. A dense argument that comes in another layout is copied.
  std::vector<int64_t> strides, dimOrder;
  bool isMutated = false;
  Residence residence = Residence::Host;
  std::string name;
  /// The limits of the sizes. Either list may be empty.
  std::vector<int64_t> minSizes, maxSizes;
  /// A `FrozenState` holds something that is derived from this argument.
  bool isCached = false;
  /// In a program with several GPUs: the one that it resides on.
  int64_t gpu = kFirstGpu;

  /// The least and the greatest size of a dimension.
  std::pair<int64_t, int64_t> getRange(size_t dim) const;
};

/// "a tensor<?x3xf32>".
std::string describe(const Parameter &parameter);

struct Signature {
  std::string name;
  /// "model.py:12: ", or nothing.
  std::string sourceLine;
  std::vector<Parameter> arguments, results;
  /// What `FrozenState` holds, if the function hoists anything.
  std::optional<int64_t> frozenBytes;
  /// For each result that is written to an argument: its place among all that
  /// the function's type has, and the argument's.
  std::vector<std::pair<int64_t, int64_t>> writes;

  /// Returns what is wrong with a call, if anything is.
  std::optional<Failure> check(std::span<const TenonValue> given,
                               size_t resultCount) const;
};

/// A signature with its description for C, which points into it.
struct DescribedSignature {
  explicit DescribedSignature(Signature given);
  DescribedSignature(const DescribedSignature &) = delete;
  DescribedSignature &operator=(const DescribedSignature &) = delete;

  const Signature signature;
  std::vector<TenonParameter> parameters;
  TenonSignature description;
};

} // namespace tenon::runtime

#endif // TENON_RUNTIME_SIGNATURE_H
