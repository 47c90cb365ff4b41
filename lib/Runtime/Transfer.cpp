#include "tenon/Runtime/Transfer.h"

#include "tenon/Runtime/Layout.h"

#include <algorithm>
#include <istream>

namespace tenon::runtime {

void writeValue(std::ostream &out, const TenonValue &value) {
  TenonValue sent = value;
  OwnedMemory copy;
  if (std::any_of(value.strides, value.strides + std::max(value.rank, 0),
                  [](int64_t stride) { return stride < 0; })) {
    sent = makeRowMajor(value.dtype, getSizes(value), nullptr);
    copy = allocateFor(sent);
    if (!copy)
      return out.setstate(std::ios::failbit);
    copyElements(value, sent);
  }
  out.write(reinterpret_cast<const char *>(&sent), sizeof sent);
  if (sent.rank != TenonNumberRank)
    out.write(static_cast<const char *>(sent.data), getSpanBytes(sent));
}

std::optional<TenonValue> readValue(std::istream &in, OwnedMemory &memory) {
  TenonValue value;
  if (!in.read(reinterpret_cast<char *>(&value), sizeof value))
    return std::nullopt;
  if (value.rank == TenonNumberRank)
    return value;
  memory = allocateFor(value);
  if (!memory || !in.read(static_cast<char *>(value.data), getSpanBytes(value)))
    return std::nullopt;
  return value;
}

} // namespace tenon::runtime
