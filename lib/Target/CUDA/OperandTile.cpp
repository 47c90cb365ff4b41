#include "OperandTile.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cuda {

/// An asynchronous copy moves at least this many bytes.
static constexpr int64_t kMinAsyncBytes = 4;
/// A thread keeps the addresses of up to this many copies in registers.
static constexpr int64_t kMaxUnrolledCopies = 8;

Matrix::Matrix(const Stage &stage, unsigned side, unsigned begin, unsigned end)
    : view(stage.inputs[stage.getFactor(side)]),
      lineSizes(ArrayRef(stage.sizes).slice(begin, end - begin)),
      lineStrides(ArrayRef(view.strides).slice(begin, end - begin)),
      reductionSizes(stage.getReductionSizes()),
      reductionStrides(ArrayRef(view.strides).drop_front(stage.parallelCount)) {
  view.strides.truncate(stage.parallelCount);
}

Matrix::Matrix(const View &whole, Index lines, Index k)
    : view(whole), lineSizes{lines}, reductionSizes{k} {
  reductionStrides.push_back(view.strides.pop_back_val());
  lineStrides.push_back(view.strides.back());
}

Indices Matrix::getAlignmentTerms() const {
  if (isKMajor() && !reductionStrides.back().is(1))
    return {};
  Indices terms{view.offset, (isKMajor() ? reductionSizes : lineSizes).back()};
  terms.append(view.strides);
  terms.append(reductionStrides);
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
    : lines(lines), isKMajor(matrix.isKMajor()), b(b), matrix(matrix),
      pipeline(pipeline), firstLine(firstLine) {
  Indices point(batch);
  point.resize(matrix.view.strides.size());
  start = matrix.view.locate(point);
  Type element = matrix.view.getElementType();
  pitch = isKMajor ? pipeline.stepLength + kVectorBytes / getByteSize(element)
                   : lines + 8;
  stageSize = pitch * (isKMajor ? lines : pipeline.stepLength);
  shared = b.allocateShared(element, stageSize * pipeline.stages);
}

Index OperandTile::locate(Index step, Index line, Index k) const {
  return step % pipeline.stages * stageSize +
         (isKMajor ? line * pitch + k : k * pitch + line);
}

void OperandTile::copy(Index target, Index source, int64_t width,
                       Value isInside) const {
  Memory global = b.getMemory(matrix.view.buffer);
  int64_t bytes = width * getByteSize(global.element);
  if (bytes < kMinAsyncBytes || !b.chip.isAmpereOrNewer()) {
    Values elements = b.load(global, source, width);
    for (Value &element : elements)
      element = b.createOrFold<arith::SelectOp>(
          isInside, element, makeConstant(b, global.element, 0));
    return b.store(shared, target, elements);
  }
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
  int64_t across = (isKMajor ? pipeline.stepLength : lines) / width;
  int64_t runsPerPass = pipeline.threads / across;
  int64_t passes = (isKMajor ? lines : pipeline.stepLength) / runsPerPass;
  Index thread = b.getThread(), inner = thread % across * width,
        firstRun = thread / across;
  // Eight threads store at once. If they cover several short runs, those are so
  // far apart that the padding puts them in different banks.
  if (int64_t together = 8 / across; together > 1)
    firstRun = firstRun / 8 * 8 + firstRun % together * across +
               firstRun % 8 / together;
  Index lineCount = product(matrix.lineSizes),
        lengthOfK = product(matrix.reductionSizes);
  auto getOffset = [](Index position, const Indices &sizes,
                      const Indices &strides) {
    return View{{}, 0, strides}.locate(delinearize(position, sizes));
  };
  auto copyPass = [&](Index pass) {
    Index outer = firstRun + pass * runsPerPass;
    auto [line, k] =
        isKMajor ? std::pair(outer, inner) : std::pair(inner, outer);
    // Lines past the end repeat the last, since their results are dropped.
    Index wholeLine = firstLine + line, wholeK = step * pipeline.stepLength + k;
    if (!lineCount.isMultipleOf(lines))
      wholeLine = min(wholeLine, lineCount - (isKMajor ? 1 : width));
    Value isInside = lengthOfK.isMultipleOf(pipeline.stepLength)
                         ? b.getTrue()
                         : b.isLess(wholeK, lengthOfK);
    wholeK = select(b, isInside, wholeK, 0);
    copy(locate(step, line, k),
         start + getOffset(wholeLine, matrix.lineSizes, matrix.lineStrides) +
             getOffset(wholeK, matrix.reductionSizes, matrix.reductionStrides),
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
  // A 16-bit tile for FMAs has fewer whole vectors than the block has threads.
  int64_t width = std::min(matrix.getVectorWidth(),
                           lines * pipeline.stepLength / pipeline.threads);
  Value isAligned = b.getTrue();
  for (Index term : matrix.getAlignmentTerms())
    isAligned = b.both(isAligned, b.isMultiple(term, width));
  b.branch(isAligned, [&] { fetch(step, width); }, [&] { fetch(step, 1); });
}

} // namespace tenon::cuda
