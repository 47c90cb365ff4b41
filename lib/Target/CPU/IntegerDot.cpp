// The instructions that upstream's x86vector and arm_neon dialects lack are
// LLVM's intrinsics.

#include "IntegerDot.h"

#include "mlir/Dialect/ArmNeon/ArmNeonDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tenon::cpu {

static VectorType withSameBits(Value vector, Type element) {
  auto type = cast<VectorType>(vector.getType());
  return VectorType::get(type.getNumElements() * type.getElementTypeBitWidth() /
                             element.getIntOrFloatBitWidth(),
                         element);
}

Term reinterpret(Emitter &b, Value vector, Type element) {
  return {b, b.createOrFold<vector::BitCastOp>(withSameBits(vector, element),
                                               vector)};
}

/// Its result is a register of `element`.
static Term callIntrinsic(Emitter &b, const Twine &name, Type element,
                          ValueRange operands) {
  return {b, LLVM::CallIntrinsicOp::create(
                 b, withSameBits(operands.front(), element),
                 b.getStringAttr("llvm." + name), operands)
                 .getResult(0)};
}

/// `names` has the intrinsic for registers of 16, 32 and 64 bytes.
static Term callX86(Emitter &b, std::array<StringRef, 3> names, Type element,
                    ValueRange operands) {
  return callIntrinsic(b, "x86." + names[b.machine.vectorBytes / 32], element,
                       operands);
}

static Term toBytes(Emitter &b, Value vector) {
  return reinterpret(b, vector, b.getI8Type());
}

static bool hasNeonDot(const Machine &machine) {
  return machine.isNeon && machine.int8 != Machine::Int8::InPairs;
}

Term addEqualQuadProducts(Emitter &b, Value sum, Value lhs, Value rhs,
                          bool isUnsigned) {
  // The second factor is the one that may be a lane.
  Value x = toBytes(b, lhs), y = toBytes(b, rhs);
  if (isUnsigned)
    return callIntrinsic(b, "aarch64.neon.udot", b.getI32Type(), {sum, y, x});
  return {b, arm_neon::SdotOp::create(b, sum.getType(), sum, y, x)};
}

Term addBlockProducts(Emitter &b, Value sum, Value lhs, Value rhs,
                      bool isLhsUnsigned, bool isRhsUnsigned) {
  Value x = toBytes(b, lhs), y = toBytes(b, rhs);
  Type type = sum.getType();
  if (isLhsUnsigned != isRhsUnsigned)
    return {b, arm_neon::UsmmlaOp::create(b, type, sum, isLhsUnsigned ? x : y,
                                          isLhsUnsigned ? y : x)};
  if (isLhsUnsigned)
    return {b, arm_neon::UmmlaOp::create(b, type, sum, x, y)};
  return {b, arm_neon::SmmlaOp::create(b, type, sum, x, y)};
}

Term multiplyPairs(Emitter &b, Value lhs, Value rhs) {
  Type word = b.getI16Type();
  if (b.machine.hasWordDot)
    return callX86(b, {"sse2.pmadd.wd", "avx2.pmadd.wd", "avx512.pmaddw.d.512"},
                   b.getI32Type(),
                   {reinterpret(b, lhs, word), reinterpret(b, rhs, word)});
  if (b.machine.isNeon) {
    auto widen = [&](Value pairs) {
      return reinterpret(b, pairs, word)
          .convert<arith::ExtSIOp>(b.getI32Type());
    };
    Value products = widen(lhs) * widen(rhs);
    auto half = [&](ArrayRef<int64_t> lanes) -> Value {
      return vector::ShuffleOp::create(b, products, products, lanes);
    };
    return callIntrinsic(b, "aarch64.neon.addp", b.getI32Type(),
                         {half({0, 1, 2, 3}), half({4, 5, 6, 7})});
  }
  Term x(b, lhs), y(b, rhs);
  return ((x << 16) >> 16) * ((y << 16) >> 16) + (x >> 16) * (y >> 16);
}

Term addQuadProducts(Emitter &b, Value sum, Value unsignedQuads,
                     Value signedQuads) {
  Type lane = b.getI32Type(), byte = b.getI8Type();
  if (b.machine.hasByteDot)
    return callX86(
        b,
        {"avx512.vpdpbusd.128", "avx512.vpdpbusd.256", "avx512.vpdpbusd.512"},
        lane,
        {sum, reinterpret(b, unsignedQuads, byte),
         reinterpret(b, signedQuads, byte)});
  if (b.machine.int8 == Machine::Int8::InBlocks)
    return callIntrinsic(
        b, "aarch64.neon.usdot", lane,
        {sum, toBytes(b, unsignedQuads), toBytes(b, signedQuads)});
  if (hasNeonDot(b.machine)) {
    // u * s = (u - 128) * s - -128 * s
    Term zeros = Term(b, sum).like(0), least = zeros.likeBits(0x80808080);
    return addEqualQuadProducts(b, sum, signedQuads,
                                Term(b, unsignedQuads) ^ least, false) -
           addEqualQuadProducts(b, zeros, signedQuads, least, false);
  }
  Term x = reinterpret(b, unsignedQuads, b.getI16Type()),
       y = reinterpret(b, signedQuads, b.getI16Type());
  auto multiply = [&](Term lhs, Term rhs) {
    return multiplyPairs(b, reinterpret(b, lhs, lane),
                         reinterpret(b, rhs, lane));
  };
  Term even = multiply(x & 0xff, (y << 8) >> 8);
  return Term(b, sum) + even + multiply(x.apply<arith::ShRUIOp>(8), y >> 8);
}

QuadSum::QuadSum(Emitter &b, Value start, bool hasNibbles)
    : b(&b), sum(start), hasNibbles(hasNibbles) {}

void QuadSum::add(Value unsignedQuads, Value signedQuads) {
  if (hasNibbles && hasNeonDot(b->machine)) {
    sum = addEqualQuadProducts(*b, sum, signedQuads, unsignedQuads, false);
    return;
  }
  if (!hasNibbles || b->machine.hasByteDot ||
      !b->machine.hasSaturatingByteDot) {
    sum = addQuadProducts(*b, sum, unsignedQuads, signedQuads);
    return;
  }
  Type byte = b->getI8Type();
  Term products = callX86(
      *b,
      {"ssse3.pmadd.ub.sw.128", "avx2.pmadd.ub.sw", "avx512.pmaddubs.w.512"},
      b->getI16Type(),
      {reinterpret(*b, unsignedQuads, byte),
       reinterpret(*b, signedQuads, byte)});
  words = words ? Term(*b, words) + products : products;
}

Value QuadSum::finish() {
  if (!words)
    return sum;
  Term total(*b, sum);
  return total + multiplyPairs(*b, reinterpret(*b, words, b->getI32Type()),
                               total.like(0x10001));
}

} // namespace tenon::cpu
