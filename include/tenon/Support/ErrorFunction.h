#ifndef TENON_SUPPORT_ERRORFUNCTION_H
#define TENON_SUPPORT_ERRORFUNCTION_H

#include "tenon/Support/Term.h"

namespace tenon {

/// erf in f64 from `exp` and arithmetic alone, for where libm's is missing.
Term expandErf(Term x);

} // namespace tenon

#endif // TENON_SUPPORT_ERRORFUNCTION_H
