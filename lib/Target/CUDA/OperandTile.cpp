#include "OperandTile.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cuda {

/// An asynchronous copy moves at least this many bytes.
static constexpr int64_t kMinAsyncBytes = 4;
/// A thread keeps the addresses of so many copies in registers.
static constexpr int64_t kMaxUnrolledCopies = 8;

Matrix::Matrix(const Stage &stage, unsigned side, unsigned begin, unsigned end)
    : view(stage.inputs[stage.getFactor(side)]),
      lineSizes(ArrayRef(stage.sizes).slice(begin, end - begin)),
      lineStrides(ArrayRef(view.strides).slice(begin, end - begin)),
      depthSizes(stage.getReductionSizes()),
      depthStrides(ArrayRef(view.strides).drop_front(stage.parallelCount)) {
  view.strides.truncate(stage.parallelCount);
}

Indices Matrix::getAlignmentTerms() const {
  bool alongDepth = isAlongDepth();
  if (alongDepth && !depthStrides.back().is(1))
    return {};
  Indices terms{view.offset, (alongDepth ? depthSizes : lineSizes).back()};
  terms.append(view.strides);
  terms.append(depthStrides);
  // The one stride that is 1 need not be a multiple.
  terms.erase(llvm::find_if(llvm::drop_begin(terms, 2),
                            [](Index term) { return term.is(1); }));
  return terms;
}

int64_t Matrix::getVectorWidth() const {
  Indices terms = getAlignmentTerms();
  int64_t width =
      terms.empty() ? 1 : kVectorBytes / getByteSize(view.getElementType());
  for (Index term : terms)
    while (term.getConstant() && !term.isMultipleOf(width))
      width /= 2;
  return width;
}

OperandTile::OperandTile(Emitter &b, const Matrix &matrix,
                         ArrayRef<Index> batch, Index firstLine, int64_t lines,
                         Pipeline pipeline)
    : lines(lines), isAlongDepth(matrix.isAlongDepth()), b(b), matrix(matrix),
      pipeline(pipeline), firstLine(firstLine) {
  Indices point(batch);
  point.resize(matrix.view.strides.size());
  start = matrix.view.locate(point);
  Type element = matrix.view.getElementType();
  pitch = isAlongDepth ? pipeline.depth + kVectorBytes / getByteSize(element)
                       : lines + 8;
  stageSize = pitch * (isAlongDepth ? lines : pipeline.depth);
  shared = b.allocateShared(element, stageSize * pipeline.stages);
}

Index OperandTile::locate(Index step, Index line, Index depth) const {
  return step % pipeline.stages * stageSize +
         (isAlongDepth ? line * pitch + depth : depth * pitch + line);
}

void OperandTile::copy(Index target, Index source, int64_t width,
                       Value isInside) const {
  Memory global = b.getMemory(matrix.view.buffer);
  int64_t bytes = width * getByteSize(global.element);
  if (bytes < kMinAsyncBytes)
    return b.store(shared, target,
                   b.createOrFold<arith::SelectOp>(
                       isInside, b.load(global, source).front(),
                       makeConstant(b, global.element, 0)));
  Value from = LLVM::AddrSpaceCastOp::create(
      b,
      LLVM::LLVMPointerType::get(b.getContext(),
                                 unsigned(NVVM::NVVMMemorySpace::Global)),
      b.getAddress(global, source));
  // The instruction fills in zeros for the bytes that it is told not to read.
  Value read;
  if (!getConstantIntValue(isInside))
    read = Term(b, isInside)
               .choose(makeConstant(b, b.getI32Type(), double(bytes)), 0);
  NVVM::CpAsyncOp::create(b, b.getAddress(shared, target), from, bytes,
                          bytes == kVectorBytes
                              ? NVVM::LoadCacheModifierKind::CG
                              : NVVM::LoadCacheModifierKind::CA,
                          read);
}

void OperandTile::fetch(Index step, int64_t width) const {
  int64_t across = (isAlongDepth ? pipeline.depth : lines) / width;
  int64_t runsPerPass = pipeline.threads / across;
  int64_t passes = (isAlongDepth ? lines : pipeline.depth) / runsPerPass;
  Index thread = b.getThread(), inner = thread % across * width,
        firstRun = thread / across;
  Index lineCount = product(matrix.lineSizes),
        depthCount = product(matrix.depthSizes);
  auto getOffset = [](Index position, const Indices &sizes,
                      const Indices &strides) {
    return View{{}, 0, strides}.locate(delinearize(position, sizes));
  };
  auto copyPass = [&](Index pass) {
    Index outer = firstRun + pass * runsPerPass;
    auto [line, depth] =
        isAlongDepth ? std::pair(outer, inner) : std::pair(inner, outer);
    // Lines past the end repeat the last, since their results are dropped.
    Index wholeLine = firstLine + line,
          wholeDepth = step * pipeline.depth + depth;
    if (!lineCount.isMultipleOf(lines))
      wholeLine = min(wholeLine, lineCount - (isAlongDepth ? 1 : width));
    Value isInside = depthCount.isMultipleOf(pipeline.depth)
                         ? b.getTrue()
                         : b.isLess(wholeDepth, depthCount);
    wholeDepth = select(b, isInside, wholeDepth, 0);
    copy(locate(step, line, depth),
         start + getOffset(wholeLine, matrix.lineSizes, matrix.lineStrides) +
             getOffset(wholeDepth, matrix.depthSizes, matrix.depthStrides),
         width, isInside);
  };
  if (passes <= kMaxUnrolledCopies) {
    llvm::for_each(llvm::seq(passes), copyPass);
    return;
  }
  b.loop(passes, copyPass);
  auto unroll = LLVM::LoopUnrollAttr::get(
      b.getContext(), /*disable=*/b.getBoolAttr(true), {}, {}, {}, {}, {}, {});
  std::prev(b.getInsertionPoint())
      ->setAttr("loop_annotation", LLVM::LoopAnnotationAttr::get(
                                       b.getContext(), {}, {}, {}, unroll, {},
                                       {}, {}, {}, {}, {}, {}, {}, {}, {}, {}));
}

void OperandTile::fetch(Index step) const {
  int64_t width = matrix.getVectorWidth();
  Value isAligned = b.getTrue();
  for (Index term : matrix.getAlignmentTerms())
    isAligned = b.both(isAligned, b.isMultiple(term, width));
  b.branch(isAligned, [&] { fetch(step, width); }, [&] { fetch(step, 1); });
}

} // namespace tenon::cuda
