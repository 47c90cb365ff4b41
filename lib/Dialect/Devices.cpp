#include "tenon/Dialect/Devices.h"

#include "mlir/Interfaces/FunctionInterfaces.h"
#include "tenon/Dialect/Ops.h"

using namespace mlir;

namespace tenon {

/// How many ops a look without the analysis may visit.
static constexpr unsigned kEvidenceBudget = 24;

DeviceFact DeviceFact::on(DeviceAttr device, Location origin) {
  if (!device)
    return unknown();
  // There is one CPU, whatever its index.
  if (device.getKind() == "cpu" && device.getIndex())
    device = DeviceAttr::get(device.getContext(), "cpu", std::nullopt);
  return {Kind::Known, device, origin};
}

DeviceFact DeviceFact::unstated(Type type) {
  return {getTier(type) == Tier::Dimensioned ? Kind::Unknown : Kind::Free};
}

DeviceFact DeviceFact::join(const DeviceFact &lhs, const DeviceFact &rhs) {
  if (!lhs.isReached() || !rhs.isReached())
    return lhs.isReached() ? lhs : rhs;
  return lhs == rhs ? lhs : unknown();
}

bool maySameDevice(DeviceAttr lhs, DeviceAttr rhs) {
  return lhs == rhs || (lhs.getKind() == rhs.getKind() &&
                        (!lhs.getIndex() || !rhs.getIndex()));
}

DeviceRole getDeviceRole(OpOperand &operand) {
  if (!isa<TensorType>(operand.get().getType()))
    return DeviceRole::Ignored;
  auto op = dyn_cast<DeviceRuleOp>(operand.getOwner());
  return op ? op.getDeviceRole(operand.getOperandNumber()) : DeviceRole::Joins;
}

/// Whether the operand goes along with an op on any device.
static bool yields(OpOperand &operand, DeviceRole role,
                   const DeviceFact &fact) {
  if (fact.kind == DeviceFact::Kind::Free)
    return true;
  return fact.isCpu() && (role == DeviceRole::Addresses ||
                          (role == DeviceRole::Joins &&
                           getTier(operand.get().getType()) == Tier::ZeroDim));
}

DeviceInference inferDevice(Operation *op,
                            function_ref<DeviceFact(OpOperand &)> factOf) {
  if (auto rule = dyn_cast<DeviceRuleOp>(op))
    if (std::optional<DeviceAttr> stated = rule.getStatedDevice())
      return {DeviceFact::on(*stated, op->getLoc())};
  // A lowered op's operands may be anywhere: it is how a transfer is spelled.
  if (DeviceAttr lowered = getLoweredDevice(op))
    return {DeviceFact::on(lowered, op->getLoc())};

  // What the result is if no operand binds it.
  DeviceFact weak = DeviceFact::unstated(op->getNumResults()
                                             ? op->getResult(0).getType()
                                             : NoneType::get(op->getContext()));
  bool hasUnknown = false;
  SmallVector<std::pair<OpOperand *, DeviceFact>, 4> bound;
  for (OpOperand &operand : op->getOpOperands()) {
    DeviceRole role = getDeviceRole(operand);
    if (role == DeviceRole::Ignored)
      continue;
    DeviceFact fact = factOf(operand);
    if (!fact.isReached())
      return {};
    if (fact.kind == DeviceFact::Kind::Unknown)
      hasUnknown = true;
    else if (!yields(operand, role, fact))
      bound.emplace_back(&operand, fact);
    else if (fact.device)
      weak = fact;
  }
  // An unknown operand beside one that binds is either there too, or an error.
  if (bound.empty())
    return {hasUnknown ? DeviceFact::unknown() : weak};

  // In a conflict an anchor leads, or else the first accelerator.
  auto [leader, result] =
      *llvm::max_element(bound, [](const auto &lhs, const auto &rhs) {
        auto rank = [](const auto &entry) {
          return std::pair(getDeviceRole(*entry.first) == DeviceRole::Anchors,
                           !entry.second.isCpu());
        };
        return rank(lhs) < rank(rhs);
      });
  DeviceInference inference{result, leader};
  for (auto &[operand, fact] : bound) {
    if (!maySameDevice(fact.device, inference.result.device))
      inference.conflicts.push_back(operand);
    else if (fact.device.getIndex() && !inference.result.device.getIndex())
      std::tie(inference.leader, inference.result) = std::pair(operand, fact);
  }
  return inference;
}

DeviceAttr getLoweredDevice(Operation *op) {
  Attribute annotation = op->getDiscardableAttr(kDeviceAttr);
  // All results of a lowered op are on one device.
  if (auto several = dyn_cast_if_present<ArrayAttr>(annotation))
    annotation = several.empty() ? Attribute() : several[0];
  return DeviceAttr::read(dyn_cast_if_present<StringAttr>(annotation));
}

DeviceAttr getStatedDevice(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  auto function =
      argument && argument.getOwner()->isEntryBlock()
          ? dyn_cast<FunctionOpInterface>(argument.getOwner()->getParentOp())
          : nullptr;
  return function ? DeviceAttr::read(function.getArgAttr(
                        argument.getArgNumber(), kDeviceAttr))
                  : nullptr;
}

static DeviceFact lookBack(Value tensor, unsigned &budget) {
  Operation *op = tensor.getDefiningOp();
  if (!op)
    return DeviceFact::on(getStatedDevice(tensor), tensor.getLoc());
  if (!isa<DeviceRuleOp>(op) || budget == 0)
    return DeviceFact::unknown();
  --budget;
  DeviceInference inference = inferDevice(
      op, [&](OpOperand &operand) { return lookBack(operand.get(), budget); });
  return inference.conflicts.empty() ? inference.result : DeviceFact::unknown();
}

DeviceFact getEvidentDevice(Value tensor) {
  unsigned budget = kEvidenceBudget;
  return lookBack(tensor, budget);
}

} // namespace tenon
