// Where an op's result is, given where its operands are. The analysis, the
// folds and the rewrites all ask here.

#ifndef TENON_DIALECT_DEVICES_H
#define TENON_DIALECT_DEVICES_H

#include "mlir/IR/Operation.h"
#include "tenon/Dialect/Dialect.h"

namespace tenon {

/// What a tensor operand has to do with the device of its op's results.
enum class DeviceRole : uint8_t {
  /// It is on that device, unless it is a 0-d tensor on the CPU.
  Joins,
  /// It is on that device.
  Anchors,
  /// It is on that device, or on the CPU.
  Addresses,
  /// It may be anywhere.
  Ignored,
};

/// What is known of a tensor's device: a flat lattice.
struct DeviceFact {
  enum class Kind : uint8_t {
    /// No run gets here, as far as is known yet.
    Unreached,
    /// A 0-d tensor made of numbers alone, which like them has no device.
    Free,
    Known,
    Unknown,
  };

  Kind kind = Kind::Unreached;
  DeviceAttr device;
  /// Where the device was stated. It takes no part in comparisons.
  mlir::LocationAttr origin;

  static DeviceFact unknown() { return {Kind::Unknown}; }
  /// Unknown for a null device.
  static DeviceFact on(DeviceAttr device, mlir::Location origin);
  /// Of a tensor that is made with no stated device.
  static DeviceFact unstated(mlir::Type type);
  static DeviceFact join(const DeviceFact &lhs, const DeviceFact &rhs);

  bool isReached() const { return kind != Kind::Unreached; }
  bool isCpu() const { return device && device.isCpu(); }
  friend bool operator==(const DeviceFact &lhs, const DeviceFact &rhs) {
    return lhs.kind == rhs.kind && lhs.device == rhs.device;
  }
};

/// `cuda` with no index may be any `cuda:N`.
bool maySameDevice(DeviceAttr lhs, DeviceAttr rhs);

struct DeviceInference {
  DeviceFact result;
  /// The operand that the result takes its device from, if any does.
  mlir::OpOperand *leader = nullptr;
  /// The operands that are certain to be on another device than they must be.
  llvm::SmallVector<mlir::OpOperand *, 1> conflicts;
};

DeviceRole getDeviceRole(mlir::OpOperand &operand);
/// For an op that is no call and no control flow.
DeviceInference
inferDevice(mlir::Operation *op,
            llvm::function_ref<DeviceFact(mlir::OpOperand &)> factOf);

/// The device that lowering recorded on `op`, by its name, or null.
DeviceAttr getLoweredDevice(mlir::Operation *op);
/// What an argument of a function states, if anything.
DeviceAttr getStatedDevice(mlir::Value argument);
/// What the few ops before `tensor` show of its device, with no analysis.
DeviceFact getEvidentDevice(mlir::Value tensor);

} // namespace tenon

#endif // TENON_DIALECT_DEVICES_H
