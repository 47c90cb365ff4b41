#include "tenon/Support/ErrorFunction.h"

#include <numbers>

using namespace mlir;

namespace tenon {

/// Below 2, the series of erf(x) exp(x^2), whose terms are all positive; from
/// there on, Laplace's continued fraction of erfc. Both are cut off below one
/// ulp.
Term expandErf(Term x) {
  Term a = (x.abs() > 6).choose(6, x.abs()), square = a * a;
  Term series = a.like(1), fraction = a;
  for (int n = 30; n > 0; --n)
    series = series * square * (2.0 / (2 * n + 1)) + 1;
  for (int n = 50; n > 0; --n)
    fraction = a.like(n / 2.0) / fraction + a;
  Term scale = (-square).apply<math::ExpOp>() * std::numbers::inv_sqrtpi;
  return (a < 2)
      .choose(series * a * 2 * scale, a.like(1) - scale / fraction)
      .apply<math::CopySignOp>(x);
}

} // namespace tenon
