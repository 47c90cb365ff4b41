#ifndef TENON_SUPPORT_TERM_H
#define TENON_SUPPORT_TERM_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

namespace tenon {

/// A signed integer, a float or a vector of either, whose operators emit
/// `arith` ops, so that numerical code reads as its formula.
class Term {
public:
  Term(mlir::ImplicitLocOpBuilder &builder, mlir::Value value)
      : builder(&builder), value(value) {}
  operator mlir::Value() const { return value; }
  mlir::Type getType() const { return value.getType(); }

  /// A constant of this term's type.
  Term like(double constant) const;
  Term likeBits(int64_t constant) const;
  template <typename Op, typename... Operands>
  Term apply(Operands... others) const {
    return {*builder, builder->createOrFold<Op>(value, lift(others).value...)};
  }
  /// To `element`, or a vector of it.
  template <typename Op>
  Term convert(mlir::Type element) const {
    auto shaped = mlir::dyn_cast<mlir::ShapedType>(getType());
    mlir::Type type = shaped ? shaped.clone(element) : element;
    return {*builder, builder->createOrFold<Op>(type, value)};
  }

  Term operator-() const;
  Term operator!() const { return apply<mlir::arith::XOrIOp>(likeBits(-1)); }
  /// `*this + lhs * rhs` on floats, which a target may round only once.
  Term addProduct(Term lhs, Term rhs) const;
  Term abs() const { return apply<mlir::math::AbsFOp>(); }
  Term isNan() const { return compare(*this, Predicate::UNO, {}); }
  /// `*this ? lhs : rhs`, where one of the two may be a number.
  Term choose(Term lhs, auto rhs) const {
    return apply<mlir::arith::SelectOp>(lhs, lhs.lift(rhs));
  }
  Term choose(double lhs, Term rhs) const { return choose(rhs.like(lhs), rhs); }

#define TENON_ARITHMETIC(symbol, FloatOp, IntegerOp)                           \
  Term operator symbol(auto rhs) const {                                       \
    return isFloat() ? apply<mlir::arith::FloatOp>(rhs)                        \
                     : apply<mlir::arith::IntegerOp>(rhs);                     \
  }
  TENON_ARITHMETIC(+, AddFOp, AddIOp)
  TENON_ARITHMETIC(-, SubFOp, SubIOp)
  TENON_ARITHMETIC(*, MulFOp, MulIOp)
  TENON_ARITHMETIC(/, DivFOp, DivSIOp)
  TENON_ARITHMETIC(%, RemFOp, RemSIOp)
#undef TENON_ARITHMETIC

  Term operator&(auto rhs) const { return apply<mlir::arith::AndIOp>(rhs); }
  Term operator|(auto rhs) const { return apply<mlir::arith::OrIOp>(rhs); }
  Term operator^(auto rhs) const { return apply<mlir::arith::XOrIOp>(rhs); }
  Term operator<<(auto rhs) const { return apply<mlir::arith::ShLIOp>(rhs); }
  Term operator>>(auto rhs) const { return apply<mlir::arith::ShRSIOp>(rhs); }

#define TENON_COMPARISON(name, ordered, integer)                               \
  Term name(auto rhs) const {                                                  \
    return compare(lift(rhs), Predicate::ordered,                              \
                   mlir::arith::CmpIPredicate::integer);                       \
  }
  TENON_COMPARISON(eq, OEQ, eq)
  TENON_COMPARISON(ne, UNE, ne)
  TENON_COMPARISON(operator<, OLT, slt)
  TENON_COMPARISON(operator<=, OLE, sle)
  TENON_COMPARISON(operator>, OGT, sgt)
  TENON_COMPARISON(operator>=, OGE, sge)
  TENON_COMPARISON(unsignedLess, OLT, ult)
  TENON_COMPARISON(unsignedAtMost, OLE, ule)
#undef TENON_COMPARISON

  bool isFloat() const {
    return mlir::isa<mlir::FloatType>(mlir::getElementTypeOrSelf(value));
  }

private:
  using Predicate = mlir::arith::CmpFPredicate;

  Term lift(Term other) const { return other; }
  Term lift(double constant) const { return like(constant); }
  Term compare(Term rhs, Predicate ordered,
               mlir::arith::CmpIPredicate integer) const;

  mlir::ImplicitLocOpBuilder *builder;
  mlir::Value value;
};

/// A scalar constant, or a splat.
Term makeConstant(mlir::ImplicitLocOpBuilder &b, mlir::Type type, double value);

} // namespace tenon

#endif // TENON_SUPPORT_TERM_H
