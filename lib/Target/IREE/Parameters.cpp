#include "Parameters.h"

#include "tenon/Runtime/Layout.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/JSON.h"

using namespace llvm;

namespace tenon::iree {

/// IREE maps data that is aligned to this, and copies the rest.
static constexpr size_t kAlignment = 64;

Error writeParameters(StringRef path, ArrayRef<Parameter> parameters) {
  json::Object entries;
  int64_t offset = 0;
  for (const auto &[name, tensor] : parameters) {
    int64_t end = offset + runtime::getSpanBytes(tensor);
    entries[name] = json::Object{
        {"dtype", StringRef(runtime::getName(tensor.dtype)).upper()},
        {"shape", json::Array(runtime::getSizes(tensor))},
        {"data_offsets", json::Array{offset, end}}};
    offset = end;
  }
  std::string header;
  raw_string_ostream(header) << json::Value(std::move(entries));
  header.resize(alignTo(sizeof(uint64_t) + header.size(), kAlignment) -
                    sizeof(uint64_t),
                ' ');
  return writeToOutput(path, [&](raw_ostream &out) {
    support::endian::write<uint64_t>(out, header.size(), endianness::little);
    out << header;
    for (const Parameter &parameter : parameters)
      out.write(static_cast<const char *>(parameter.tensor.data),
                runtime::getSpanBytes(parameter.tensor));
    return Error::success();
  });
}

} // namespace tenon::iree
