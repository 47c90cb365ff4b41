// A call's values in a file, for a library that runs in another process.
//
//   the request:  the arguments
//   the answer:   a `TenonErrorCode`, and then a message, or else the mutated
//                 arguments and the results

#ifndef TENON_RUNTIME_TRANSFER_H
#define TENON_RUNTIME_TRANSFER_H

#include "tenon/Runtime/Memory.h"
#include "tenon/Runtime/Value.h"

#include <iosfwd>
#include <optional>

namespace tenon::runtime {

/// A tensor keeps its strides, unless one is negative.
void writeValue(std::ostream &out, const TenonValue &value);
/// `memory` then holds a tensor's elements.
std::optional<TenonValue> readValue(std::istream &in, OwnedMemory &memory);

} // namespace tenon::runtime

#endif // TENON_RUNTIME_TRANSFER_H
