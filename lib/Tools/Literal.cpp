#include "HostTensor.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringExtras.h"

#include <charconv>

using namespace llvm;

namespace tenon {

namespace {
/// An element, or one part of a complex one.
struct Scalar {
  TenonDtype dtype;
  unsigned parts = 1, bits;
  const fltSemantics *semantics = nullptr;

  explicit Scalar(TenonDtype whole) : dtype(whole) {
    if (whole >= TenonComplex32) {
      dtype = TenonDtype(whole - TenonComplex32 + TenonFloat16);
      parts = 2;
    }
    bits = 8 * runtime::getByteSize(dtype);
    if (dtype >= TenonFloat16)
      semantics = std::array{&APFloat::IEEEhalf(), &APFloat::BFloat(),
                             &APFloat::IEEEsingle(),
                             &APFloat::IEEEdouble()}[dtype - TenonFloat16];
  }

  std::optional<uint64_t> parse(StringRef text) const;
  std::string print(uint64_t word) const;
};
} // namespace

std::optional<uint64_t> Scalar::parse(StringRef text) const {
  if (semantics) {
    APFloat value(*semantics);
    if (errorToBool(
            value.convertFromString(text.lower(), APFloat::rmNearestTiesToEven)
                .takeError()))
      return std::nullopt;
    return value.bitcastToAPInt().getZExtValue();
  }
  if (dtype == TenonBool &&
      (text.equals_insensitive("true") || text.equals_insensitive("false")))
    return text.equals_insensitive("true");
  int64_t value = 0;
  text.consume_front("+");
  if (text.getAsInteger(10, value) ||
      !(dtype <= TenonUInt8 ? isUIntN(dtype == TenonBool ? 1 : bits, value)
                            : isIntN(bits, value)))
    return std::nullopt;
  return value;
}

/// A float is the shortest text that reads back as the same f32 or f64.
std::string Scalar::print(uint64_t word) const {
  if (dtype == TenonBool)
    return word ? "true" : "false";
  if (!semantics)
    return std::to_string(dtype == TenonUInt8 ? int64_t(word)
                                              : SignExtend64(word, bits));
  APFloat value(*semantics, APInt(bits, word));
  if (value.isNaN())
    return "nan";
  std::array<char, 32> text{};
  if (bits == 64)
    std::to_chars(text.begin(), text.end(), value.convertToDouble());
  else
    std::to_chars(text.begin(), text.end(), value.convertToFloat());
  return text.data();
}

Expected<HostTensor> parseLiteral(StringRef text) {
  auto [type, list] = text.split('=');
  type = type.trim();
  SmallVector<int64_t> sizes;
  while (!type.empty() && isDigit(type.front()))
    if (type.consumeInteger(10, sizes.emplace_back()) ||
        !type.consume_front("x"))
      return createStringError("its type is not like 2x3xf32");
  std::optional<TenonDtype> dtype = runtime::parseDtype(type);
  if (!dtype)
    return createStringError("'" + type + "' is no dtype");
  Expected<HostTensor> tensor = HostTensor::allocate(*dtype, sizes);
  if (!tensor)
    return tensor;

  Scalar scalar(*dtype);
  SmallVector<uint64_t> words;
  for (StringRef item : split(list, ',')) {
    if (list.trim().empty())
      break;
    std::optional<uint64_t> word = scalar.parse(item.trim());
    if (!word)
      return createStringError("'" + item.trim() + "' is no " +
                               StringRef(runtime::getName(scalar.dtype)));
    words.push_back(*word);
  }
  size_t needed = tensor->getCount() * scalar.parts;
  if (words.size() != needed && words.size() != scalar.parts)
    return createStringError("it needs " + Twine(needed) + " values, but has " +
                             Twine(words.size()));
  auto *data = static_cast<char *>(tensor->value.data);
  size_t bytes = scalar.bits / 8, done = 0;
  for (; done < std::min(needed, words.size()); ++done)
    std::memcpy(data + done * bytes, &words[done], bytes);
  for (; done < needed; done *= 2)
    std::memcpy(data + done * bytes, data,
                std::min(done, needed - done) * bytes);
  return tensor;
}

void printLiteral(raw_ostream &out, const HostTensor &tensor) {
  for (int64_t size : tensor.getSizes())
    out << size << 'x';
  out << runtime::getName(tensor.value.dtype) << '=';
  Scalar scalar(tensor.value.dtype);
  ListSeparator comma(",");
  tensor.forEach([&](char *element) {
    for (unsigned part = 0; part < scalar.parts; ++part) {
      uint64_t word = 0;
      std::memcpy(&word, element + part * scalar.bits / 8, scalar.bits / 8);
      out << comma << scalar.print(word);
    }
  });
}

} // namespace tenon
