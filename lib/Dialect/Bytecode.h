#ifndef TENON_LIB_DIALECT_BYTECODE_H
#define TENON_LIB_DIALECT_BYTECODE_H

#include "mlir/Bytecode/BytecodeImplementation.h"

namespace tenon {

/// Writes the dialect's version into bytecode, and refuses a later one.
struct BytecodeInterface : mlir::BytecodeDialectInterface {
  explicit BytecodeInterface(mlir::Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  void writeVersion(mlir::DialectBytecodeWriter &writer) const override;
  std::unique_ptr<mlir::DialectVersion>
  readVersion(mlir::DialectBytecodeReader &reader) const override;
};

} // namespace tenon

#endif // TENON_LIB_DIALECT_BYTECODE_H
