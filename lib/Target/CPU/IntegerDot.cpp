// Upstream's x86vector dialect has none of these instructions, so they are
// LLVM's intrinsics.

#include "IntegerDot.h"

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

/// `names` has the intrinsic for registers of 16, 32 and 64 bytes.
static Term callX86(Emitter &b, std::array<StringRef, 3> names, Type element,
                    ValueRange operands) {
  StringRef name = names[b.machine.vectorBytes / 32];
  return {b, LLVM::CallIntrinsicOp::create(
                 b, withSameBits(operands.front(), element),
                 b.getStringAttr("llvm.x86." + name), operands)
                 .getResult(0)};
}

Term multiplyPairs(Emitter &b, Value lhs, Value rhs) {
  Type word = b.getI16Type();
  if (b.machine.hasWordDot)
    return callX86(b, {"sse2.pmadd.wd", "avx2.pmadd.wd", "avx512.pmaddw.d.512"},
                   b.getI32Type(),
                   {reinterpret(b, lhs, word), reinterpret(b, rhs, word)});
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
    : b(&b), sum(start), usesWords(hasNibbles && !b.machine.hasByteDot &&
                                   b.machine.hasSaturatingByteDot) {}

void QuadSum::add(Value unsignedQuads, Value signedQuads) {
  if (!usesWords) {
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
