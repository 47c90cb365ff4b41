// Each number is a 64-bit word, and a list is its length and its elements.

#include "tenon/Runtime/Manifest.h"

#include <cstring>

namespace tenon::runtime {

namespace {
/// One walk over the fields serves to write them and to read them.
template <bool Reads>
class Archive {
public:
  std::string written;
  std::string_view unread;
  bool isShort = false;
  int64_t abi = kModelAbi;

  void walk(Manifest &manifest) {
    all(manifest.functions, manifest.gpuIndex);
    if (abi >= 3)
      walk(manifest.otherGpus);
  }

private:
  void all(auto &...fields) { (walk(fields), ...); }

  void walk(Signature &function) {
    all(function.name, function.sourceLine, function.arguments,
        function.results, function.frozenBytes, function.writes);
  }
  void walk(Parameter &parameter) {
    all(parameter.dtype, parameter.isNumber, parameter.shape, parameter.strides,
        parameter.dimOrder, parameter.isMutated, parameter.residence);
    if (abi >= 2)
      all(parameter.name, parameter.minSizes, parameter.maxSizes,
          parameter.isCached);
    if (abi >= 3)
      walk(parameter.gpu);
  }
  void walk(std::pair<int64_t, int64_t> &pair) { all(pair.first, pair.second); }
  void walk(std::optional<int64_t> &number) {
    bool isPresent = number.has_value();
    int64_t value = number.value_or(0);
    all(isPresent, value);
    number = isPresent ? std::optional(value) : std::nullopt;
  }
  void walk(std::ranges::range auto &list) {
    size_t length = list.size();
    walk(length);
    if (Reads) {
      isShort = isShort || length > unread.size() / sizeof(int64_t);
      list.resize(isShort ? 0 : length);
    }
    for (auto &element : list)
      walk(element);
  }
  template <typename Number>
    requires std::is_scalar_v<Number>
  void walk(Number &number) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): it is cast back alike.
    auto word = int64_t(number);
    if (!Reads) {
      written.append(reinterpret_cast<const char *>(&word), sizeof word);
    } else if (unread.size() < sizeof word) {
      isShort = true;
    } else {
      std::memcpy(&word, unread.data(), sizeof word);
      unread.remove_prefix(sizeof word);
      number = Number(word);
    }
  }
};
} // namespace

std::string Manifest::encode() const {
  Manifest copy = *this;
  Archive</*Reads=*/false> archive;
  archive.walk(copy);
  return std::move(archive.written);
}

std::optional<Manifest> Manifest::decode(std::string_view bytes, int64_t abi) {
  Manifest manifest;
  Archive</*Reads=*/true> archive;
  archive.unread = bytes;
  archive.abi = abi;
  archive.walk(manifest);
  if (archive.isShort || !archive.unread.empty())
    return std::nullopt;
  return manifest;
}

} // namespace tenon::runtime
