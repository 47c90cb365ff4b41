// The program that an emulator runs to make one call of a standalone library:
//
//   runner LIBRARY FUNCTION REQUEST ANSWER

#include "tenon/Runtime/Manifest.h"
#include "tenon/Runtime/Transfer.h"

#include <algorithm>
#include <dlfcn.h>
#include <fstream>
#include <iostream>

using namespace tenon::runtime;

static bool call(const Model &model, const Signature &function,
                 std::istream &request, std::ostream &answer) {
  std::vector<OwnedMemory> memory(function.arguments.size());
  std::vector<TenonValue> arguments, results(function.results.size());
  for (OwnedMemory &own : memory) {
    std::optional<TenonValue> argument = readValue(request, own);
    if (!argument)
      return false;
    arguments.push_back(*argument);
  }
  const char *error =
      model.call(function.name.c_str(), arguments.data(), arguments.size(),
                 results.data(), results.size(), nullptr);
  answer.put(char(model.getErrorCode()));
  if (error)
    return bool(answer << error << std::flush);
  for (size_t index = 0; index < arguments.size(); ++index)
    if (function.arguments[index].isMutated)
      writeValue(answer, arguments[index]);
  for (const TenonValue &result : results)
    writeValue(answer, result);
  return bool(answer.flush());
}

int main(int argc, char **argv) {
  void *library = argc == 5 ? dlopen(argv[1], RTLD_NOW) : nullptr;
  if (!library) {
    std::cerr << (argc == 5 ? dlerror() : "runner takes four arguments")
              << '\n';
    return 1;
  }
  const auto &model = *static_cast<const Model *>(dlsym(library, kModelSymbol));
  std::optional<Manifest> manifest = Manifest::decode(
      {model.contents->manifest, model.contents->manifestSize});
  if (!manifest)
    return 1;
  auto function = std::ranges::find(manifest->functions, std::string(argv[2]),
                                    &Signature::name);
  std::ifstream request(argv[3], std::ios::binary);
  std::ofstream answer(argv[4], std::ios::binary);
  return function == manifest->functions.end() ||
         !call(model, *function, request, answer);
}
