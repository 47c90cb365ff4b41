#include "Call.h"
#include "Threads.h"

#include "tenon/Runtime/ABI.h"
#include "tenon/Runtime/Layout.h"

#include <algorithm>
#include <utility>

namespace tenon::runtime {

static thread_local TenonExternalHandler handler{};

TenonExternalHandler handleExternalCalls(TenonExternalHandler next) {
  return std::exchange(handler, next);
}

static bool fits(const TenonValue &given, const TenonValue &declared) {
  return given.dtype == declared.dtype && given.rank == declared.rank &&
         std::ranges::equal(getSizes(given), getSizes(declared),
                            [](int64_t size, int64_t wanted) {
                              return wanted == kDynamic ? size >= 0
                                                        : size == wanted;
                            });
}

std::optional<Failure> callExternal(const char *name,
                                    std::span<TenonValue> arguments,
                                    std::span<TenonValue> results) {
  auto complain = [&](TenonErrorCode code, const std::string &cause) {
    return Failure(code, "the external function '" + (name + ("' " + cause)));
  };
  if (!handler.call)
    return complain(TenonValueError, "has no handler in this thread");
  for (TenonValue &argument : arguments)
    argument = makeRowMajor(argument.dtype, getSizes(argument), argument.data);
  std::vector<TenonValue> given(results.size());
  leaveThreadsToOthers();
  if (const char *error =
          handler.call(handler.context, name, arguments.data(),
                       arguments.size(), given.data(), given.size()))
    return complain(TenonValueError, std::string("failed: ") + error);

  std::vector<OwnedMemory> copies;
  for (size_t index = 0; index < results.size(); ++index) {
    TenonValue &own = given[index], &result = results[index];
    if (!fits(own, result))
      return complain(TenonSizeError, "gives result " + std::to_string(index) +
                                          " another type than it declares");
    result = makeRowMajor(own.dtype, getSizes(own), nullptr);
    if (!copies.emplace_back(allocateFor(result)))
      return Failure::outOfMemory();
    copyElements(own, result);
  }
  for (OwnedMemory &copy : copies)
    (void)copy.release();
  return std::nullopt;
}

} // namespace tenon::runtime

using namespace tenon::runtime;

void tenonCallExternal(const char *name, TenonValue *values,
                       int64_t argumentCount, int64_t resultCount) {
  std::span results(values + argumentCount, resultCount);
  if (auto failure =
          callExternal(name, {values, size_t(argumentCount)}, results))
    Frame::getCurrent().fail([&] { return std::exchange(failure, {}); });
  for (const TenonValue &result : results)
    Frame::getCurrent().adopt(result.data);
}
