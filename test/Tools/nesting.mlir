// The limit on depth covers nesting that needs no brackets.
// DEFINE: %{nest} = %python %S/Inputs/nest.py

// RUN: %{nest} attributes 200000 | not tensor-opt 2>&1 | FileCheck %s
// RUN: %{nest} types 200000 | not tensor-opt 2>&1 | FileCheck %s
// RUN: %{nest} calls 200000 | not tensor-run 2>&1 | FileCheck %s
// RUN: %{nest} signs 200000 | not tensor-opt 2>&1 | FileCheck %s
// RUN: %{nest} quotients 200000 | not tensor-compile -o %t.so 2>&1 | FileCheck %s
// CHECK: <stdin>:{{[0-9]+}}: aliases or operators nest more than 4096 deep

// Upstream's own tool has no such limit, and so can write bytecode that is past it.
// RUN: %{nest} attributes 4200 | mlir-opt --emit-bytecode -o %t.mlirbc
// RUN: not tensor-opt %t.mlirbc 2>&1 | FileCheck %s --check-prefix=BYTECODE
// RUN: not tensor-run %t.mlirbc 2>&1 | FileCheck %s --check-prefix=BYTECODE
// BYTECODE: or attributes more than 4096

// What is within the limit opens and prints.
// RUN: %{nest} attributes 2000 | tensor-opt | FileCheck %s --check-prefix=OPENS
// RUN: %{nest} calls 2000 | tensor-opt --mlir-print-debuginfo | FileCheck %s --check-prefix=OPENS
// RUN: %{nest} signs 2000 | tensor-opt | FileCheck %s --check-prefix=OPENS
// OPENS: module
