// Versions 1 to 3 of the format: a magic string, a version, the length of the
// header, the header as a Python dict, and the elements.

#include "HostTensor.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace tenon {

static constexpr StringLiteral kMagic = "\x93NUMPY";
/// NumPy's own limit on what it reads.
static constexpr size_t kMaxHeader = 10000;
/// By TenonDtype. NumPy has no complex numbers of 16-bit parts.
static constexpr std::array<StringLiteral, 14> kTypeCodes = {
    "b1", "u1", "i1", "i2", "i4", "i8", "f2",
    "V2", "f4", "f8", "",   "",   "c8", "c16"};

static std::optional<StringRef> getField(StringRef header, StringRef key,
                                         StringRef pattern) {
  SmallVector<StringRef, 2> groups;
  if (!Regex(("['\"]" + key + "['\"] *: *" + pattern).str())
           .match(header, &groups))
    return std::nullopt;
  return groups[1];
}

Expected<HostTensor> parseNpy(StringRef contents) {
  if (!contents.consume_front(kMagic) || contents.size() < 6)
    return createStringError("it is no .npy file");
  int version = uint8_t(contents[0]);
  if (version < 1 || version > 3)
    return createStringError("its format has the unknown version " +
                             Twine(version));
  size_t length = version == 1 ? support::endian::read16le(contents.data() + 2)
                               : support::endian::read32le(contents.data() + 2);
  contents = contents.drop_front(version == 1 ? 4 : 6);
  StringRef header = contents.take_front(std::min(length, kMaxHeader));
  std::optional<StringRef> type =
      getField(header, "descr", "['\"]([^'\"]+)['\"]");
  std::optional<StringRef> order =
      getField(header, "fortran_order", "(True|False)");
  std::optional<StringRef> shape = getField(header, "shape", "\\(([^)]*)\\)");
  if (header.size() != length || !type || !order || !shape)
    return createStringError(
        "its header is damaged, or describes a structured array");
  contents = contents.drop_front(length);

  StringRef code = type->ltrim("<>|=");
  const auto *found = find(kTypeCodes, code);
  if (code.empty() || found == kTypeCodes.end())
    return createStringError("its dtype '" + *type + "' is none of Tenon's");
  auto dtype = TenonDtype(found - kTypeCodes.begin());
  SmallVector<int64_t> sizes;
  uint64_t bytes = runtime::getByteSize(dtype);
  for (StringRef size : split(*shape, ',')) {
    if (size.trim().empty())
      continue;
    if (size.trim(" L").getAsInteger(10, sizes.emplace_back()) ||
        sizes.back() < 0)
      return createStringError("its shape (" + *shape + ") is damaged");
    bytes = SaturatingMultiply<uint64_t>(bytes, sizes.back());
  }
  if (bytes != contents.size())
    return createStringError("its shape needs " + Twine(bytes) +
                             " bytes, but it has " + Twine(contents.size()));
  Expected<HostTensor> tensor = HostTensor::allocate(dtype, sizes);
  if (!tensor)
    return tensor;

  MutableArrayRef data(static_cast<char *>(tensor->value.data), bytes);
  copy(contents, data.begin());
  size_t part = runtime::getByteSize(dtype) / (code.front() == 'c' ? 2 : 1);
  for (size_t at = 0; type->starts_with(">") && at < bytes; at += part)
    std::ranges::reverse(data.slice(at, part));
  int64_t stride = 1;
  for (size_t dim = 0; *order == "True" && dim < sizes.size();
       stride *= sizes[dim++])
    tensor->value.strides[dim] = stride;
  return tensor;
}

Error printNpy(raw_ostream &out, const HostTensor &tensor) {
  TenonDtype dtype = tensor.value.dtype;
  if (kTypeCodes[dtype].empty())
    return createStringError(".npy has no dtype " +
                             StringRef(runtime::getName(dtype)));
  std::string header = ("{'descr': '<" + kTypeCodes[dtype] +
                        "', 'fortran_order': False, 'shape': (")
                           .str();
  for (int64_t size : tensor.getSizes())
    header += std::to_string(size) + ", ";
  header += ")}";
  // The data starts at a multiple of 64 bytes.
  size_t prefix = kMagic.size() + 4;
  header.resize(alignTo(prefix + header.size() + 1, 64) - prefix - 1, ' ');
  header += '\n';
  out << kMagic << '\1' << '\0' << char(header.size())
      << char(header.size() >> 8) << header;
  tensor.forEach(
      [&](char *element) { out.write(element, runtime::getByteSize(dtype)); });
  return Error::success();
}

} // namespace tenon
