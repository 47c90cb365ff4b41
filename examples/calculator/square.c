// The C API: builds x * x with an inferred type, prints it lowered to linalg,
// and calls it.

#include "mlir-c/Pass.h"
#include "tenon/CAPI/Tenon.h"

#include <stdio.h>

#define TEXT mlirStringRefCreateFromCString

static void complain(MlirStringRef part, void *unused) {
  fwrite(part.data, 1, part.length, stderr);
}

int main(void) {
  MlirContext context = tenonContextCreate();
  MlirModule module = tenonModuleParse(
      context,
      TEXT("func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {"
           "  return %x : tensor<3xf32> }"),
      TEXT("square"));
  MlirOperation function =
      mlirBlockGetFirstOperation(mlirModuleGetBody(module));
  MlirBlock body = mlirRegionGetFirstBlock(mlirOperationGetRegion(function, 0));
  MlirValue x = mlirBlockGetArgument(body, 0), operands[] = {x, x};
  MlirOperationState state = mlirOperationStateGet(
      TEXT("tenon.mul"), mlirOperationGetLocation(function));
  mlirOperationStateAddOperands(&state, 2, operands);
  mlirOperationStateEnableResultTypeInference(&state);
  MlirOperation square = mlirOperationCreate(&state);
  mlirBlockInsertOwnedOperation(body, 0, square);
  mlirOperationSetOperand(mlirBlockGetTerminator(body), 0,
                          mlirOperationGetResult(square, 0));
  TenonExecutable *executable = tenonCompile(module, NULL, 0);

  tenonRegisterPasses();
  MlirPassManager passes = mlirPassManagerCreate(context);
  mlirOpPassManagerAddPipeline(mlirPassManagerGetAsOpPassManager(passes),
                               TEXT("tenon-to-linalg"), complain, NULL);
  if (!executable || mlirLogicalResultIsFailure(mlirPassManagerRunOnOp(
                         passes, mlirModuleGetOperation(module))))
    return 1;
  mlirOperationDump(mlirModuleGetOperation(module));
  mlirPassManagerDestroy(passes);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);

  float elements[] = {1, 2, 3};
  int64_t size = 3;
  TenonValue argument = tenonTensor(TenonFloat32, 1, &size, elements), result;
  const char *error =
      tenonFunctionCall(tenonExecutableLookup(executable, TEXT("main")),
                        &argument, 1, &result, NULL);
  if (error)
    return fprintf(stderr, "%s\n", error), 1;
  const float *squares = result.data;
  printf("%g %g %g\n", squares[0], squares[1], squares[2]);
  tenonFree(result.data);
  tenonExecutableDestroy(executable);
  return 0;
}
