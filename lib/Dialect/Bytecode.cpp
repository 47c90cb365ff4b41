// Bytecode holds an op's attributes by position. So an op that gains one needs
// a new version, and reads its own properties here.

#include "Bytecode.h"

#include "tenon/Dialect/Ops.h"

using namespace mlir;

namespace tenon {

/// A file that states none has version 0, in which `scatter` has no `reduce`.
static constexpr uint64_t kBytecodeVersion = 1;

namespace {
struct Version : DialectVersion {
  uint64_t number = 0;
};
} // namespace

static uint64_t getVersion(DialectBytecodeReader &reader) {
  FailureOr<const DialectVersion *> version =
      reader.getDialectVersion<TenonDialect>();
  return failed(version) ? 0 : static_cast<const Version *>(*version)->number;
}

void BytecodeInterface::writeVersion(DialectBytecodeWriter &writer) const {
  writer.writeVarInt(kBytecodeVersion);
}

std::unique_ptr<DialectVersion>
BytecodeInterface::readVersion(DialectBytecodeReader &reader) const {
  auto version = std::make_unique<Version>();
  if (failed(reader.readVarInt(version->number)))
    return nullptr;
  if (version->number <= kBytecodeVersion)
    return version;
  reader.emitError() << "the file has version " << version->number
                     << " of Tenon's dialect, and this Tenon reads up to "
                     << kBytecodeVersion;
  return nullptr;
}

LogicalResult ScatterOp::readProperties(DialectBytecodeReader &reader,
                                        OperationState &state) {
  auto &own = state.getOrAddProperties<Properties>();
  if (failed(reader.readOptionalAttribute(own.accumulate)) ||
      failed(reader.readAttribute(own.dim)))
    return failure();
  return getVersion(reader) < 1 ? success()
                                : reader.readOptionalAttribute(own.reduce);
}

void ScatterOp::writeProperties(DialectBytecodeWriter &writer) {
  writer.writeOptionalAttribute(getAccumulateAttr());
  writer.writeAttribute(getDimAttr());
  writer.writeOptionalAttribute(getReduceAttr());
}

} // namespace tenon
