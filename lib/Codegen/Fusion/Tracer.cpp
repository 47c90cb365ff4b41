// The rule for what stays a formula, and the tensor ops.

#include "Tracer.h"

#include "SerialLoop.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tenon/Codegen/Stage.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon::fusion {

/// A larger formula is stored, which bounds the cost of each substitution.
static constexpr size_t kMaxParts = 160;
/// Up to this many cheap ops cost less than a store and a load.
static constexpr unsigned kMaxCheapOps = 4;
static constexpr unsigned kMaxCheapIndexOps = 12;
static constexpr StringLiteral kPartialUpdate =
    "an update of a part of a tensor starts from a copy of all of it";

namespace {
struct Cost {
  size_t parts = 0;
  unsigned ops = 0, loads = 0;
  /// The loads that are not broadcast.
  unsigned streams = 0;
  bool hasSlowMath = false, gathers = false, raises = false;

  explicit Cost(const LazyTensor &tensor);

  bool isCheap() const {
    return !hasSlowMath && !gathers && !raises && streams <= 1 &&
           ops <= (loads ? kMaxCheapOps : kMaxCheapIndexOps);
  }
};
} // namespace

Cost::Cost(const LazyTensor &tensor) {
  for (const Expr *part : flatten(tensor.value)) {
    ++parts;
    raises = raises || part->kind == Expr::Kind::Checked;
    if (part->kind == Expr::Kind::Compute && !part->operands.empty()) {
      ++ops;
      hasSlowMath = hasSlowMath ||
                    isa<math::MathDialect>(part->name->getDialect()) ||
                    part->is<arith::DivFOp>() || part->is<arith::RemFOp>();
    }
    if (part->kind != Expr::Kind::Load)
      continue;
    ++loads;
    gathers = gathers || !part->isView();
    streams += llvm::equal(tensor.sizes, part->access.strides,
                           [](const Size &size, const Size &stride) {
                             return size.is(1) || !stride.is(0);
                           });
  }
}

LazyTensor Tracer::get(Value tensor) {
  auto found = tensors.find(tensor);
  LazyTensor lazy =
      found != tensors.end() ? found->second : tensors[tensor] = import(tensor);
  if (residence.get(tensor) == memory.getDevice())
    return lazy;
  if (auto copy = moved.find({tensor, memory.getDevice().name});
      copy != moved.end())
    return copy->second;
  // A formula that reads no memory is computed where it is needed.
  return getLoads(lazy.value).empty()
             ? lazy
             : set(tensor, memory.transfer(lazy, residence.get(tensor)));
}

LazyTensor Tracer::set(Value tensor, LazyTensor lazy) {
  bool isHome = residence.get(tensor) == memory.getDevice();
  return (isHome ? tensors[tensor] : moved[{tensor, memory.getDevice().name}]) =
             std::move(lazy);
}

const Expr *Tracer::read(Value tensor, ArrayRef<const Expr *> indices,
                         unsigned rank, Use use) {
  LazyTensor lazy = get(tensor);
  Cost cost(lazy);
  // A check holds for every element, read or not.
  if (use == Use::AsFactor || (use == Use::Partly && cost.raises) ||
      (use == Use::Repeatedly && (!cost.isCheap() || cost.loads > 1)))
    lazy = set(tensor, memory.materializeNarrow(lazy));
  return pool.evaluateAt(lazy.value, indices, rank);
}

void Tracer::define(Value result, LazyTensor lazy) {
  if (product(lazy.sizes).is(0))
    lazy.value = pool.constant(
        Builder(result.getContext()).getZeroAttr(lazy.value->type));
  Cost cost(lazy);
  bool isShared = !result.use_empty() && !llvm::all_equal(result.getUsers());
  if (cost.parts > kMaxParts || (isShared && !cost.isCheap()))
    lazy = memory.materializeNarrow(lazy);
  tensors[result] = std::move(lazy);
}

Sizes Tracer::getSizes(Value tensor, ValueRange dynamic) {
  return sizes.get(getMixedValues(cast<ShapedType>(tensor.getType()).getShape(),
                                  dynamic, tensor.getContext()));
}

Exprs Tracer::getIndices(unsigned rank) {
  return llvm::map_to_vector<4>(
      llvm::seq(rank), [&](unsigned dim) { return pool.index(dim, rank); });
}

Access Tracer::getWindow(const LazyTensor &view, ArrayRef<Size> offsets,
                         ArrayRef<Size> steps) {
  Access window = view.value->access;
  for (auto [offset, stride] : llvm::zip_equal(offsets, window.strides))
    window.offset = sizes.add(window.offset, offset * stride);
  for (auto [step, stride] : llvm::zip(steps, window.strides))
    stride = stride * step;
  return window;
}

LazyTensor Tracer::reshape(Value source, const Sizes &shape) {
  auto attempt = [&](const LazyTensor &lazy) {
    bool possible = true;
    const Expr *value = pool.mapAccesses(lazy.value, [&](Access &access) {
      auto strides = reshapeStrides(lazy.sizes, access.strides, shape);
      possible = possible && strides;
      access.strides = strides.value_or(Sizes(shape.size()));
    });
    return possible ? value : nullptr;
  };
  const Expr *value = attempt(get(source));
  if (!value)
    value = attempt(
        set(source, memory.materializeDense(
                        get(source), "no strides give the reshaped tensor from "
                                     "the memory of its input")));
  return {shape, value};
}

LazyTensor Tracer::traceReshape(Operation *op) {
  Value source = op->getOperand(0);
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op))
    return reshape(source, getSizes(expand, expand.getOutputShape()));
  if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op)) {
    Sizes from = get(source).sizes, shape;
    for (const ReassociationIndices &group : collapse.getReassociationIndices())
      shape.push_back(
          product(ArrayRef(from).slice(group.front(), group.size())));
    return reshape(source, shape);
  }
  auto list = op->getOperand(1).getDefiningOp<tensor::FromElementsOp>();
  return reshape(source, sizes.get(getAsOpFoldResult(list.getElements())));
}

LazyTensor Tracer::traceElements(tensor::FromElementsOp op) {
  LazyTensor result =
      memory.allocate(op.getType().getElementType(), getSizes(op, {}));
  for (auto [position, element] : llvm::enumerate(op.getElements()))
    memory.store({{}, pool.scalar(element, 0)},
                 {result.value->access.buffer, int64_t(position), {}});
  return result;
}

LazyTensor Tracer::traceSlice(tensor::ExtractSliceOp op) {
  Sizes shape = sizes.get(op.getMixedSizes());
  unsigned rank = shape.size();
  Exprs indices = getIndices(rank);
  for (auto [index, offset, step] :
       llvm::zip(indices, op.getMixedOffsets(), op.getMixedStrides()))
    index = pool.add(pool.multiply(index, sizes.get(step), rank),
                     pool.offset(sizes.get(offset), rank));
  return {shape, read(op->getOperand(0), indices, rank, Use::Partly)};
}

static bool loadsFrom(const LazyTensor &tensor, Value buffer) {
  return llvm::any_of(getLoads(tensor.value), [&](const Expr *load) {
    return load->access.buffer == buffer;
  });
}

bool Tracer::canOverwrite(Value tensor, Operation *update) {
  if (memory.hasAdopted(get(tensor)))
    return true;
  // Each of these ops has a buffer of its own.
  if (!isa_and_present<tensor::ConcatOp, tensor::InsertSliceOp, tensor::PadOp>(
          tensor.getDefiningOp()) ||
      tensor.getParentBlock() != update->getBlock() ||
      !canTrace(tensor.getDefiningOp()) ||
      residence.get(tensor) != memory.getDevice() ||
      !get(tensor).value->isView())
    return false;
  Value buffer = get(tensor).value->access.buffer;
  llvm::SetVector<Value> readers;
  readers.insert(tensor);
  for (size_t next = 0; next < readers.size(); ++next) {
    for (Operation *inner : readers[next].getUsers()) {
      Operation *user = update->getBlock()->findAncestorOpInBlock(*inner);
      if (user == update)
        continue;
      if (!user || !canTrace(user) || !user->isBeforeInBlock(update))
        return false;
      for (Value result : llvm::make_filter_range(user->getResults(), isShaped))
        if (loadsFrom(tensors.at(result), buffer))
          readers.insert(result);
    }
  }
  return true;
}

LazyTensor Tracer::traceInsert(tensor::InsertSliceOp op) {
  LazyTensor result = get(op->getOperand(1)), part = get(op->getOperand(0));
  if (!canOverwrite(op->getOperand(1), op))
    result = memory.copyDense(result, kPartialUpdate);
  else if (loadsFrom(part, result.value->access.buffer))
    part = memory.copyDense(
        part, "a part of a tensor is saved before that tensor is updated");
  memory.store(part, getWindow(result, sizes.get(op.getMixedOffsets()),
                               sizes.get(op.getMixedStrides())));
  return result;
}

/// Whether `tensor` is, perhaps reshaped, an operand of a matmul or a
/// convolution, or is bytes that are widened as such an operand is.
static bool feedsContraction(Value tensor) {
  return llvm::any_of(tensor.getUsers(), [](Operation *user) {
    if (isa<tensor::ExpandShapeOp, tensor::ReshapeOp>(user))
      return feedsContraction(user->getResult(0));
    auto op = dyn_cast<linalg::LinalgOp>(user);
    if (op && isa<arith::ExtUIOp>(op.getBlock()->front()) &&
        getElementTypeOrSelf(op->getResult(0)).isInteger(32))
      return true;
    return op && op.getNumReductionLoops() > 0 &&
           llvm::any_of(*op.getBlock(),
                        llvm::IsaPred<arith::MulFOp, arith::MulIOp>);
  });
}

LazyTensor Tracer::tracePad(tensor::PadOp op) {
  LazyTensor source = get(op->getOperand(0));
  unsigned rank = source.getRank();
  Sizes low = sizes.get(op.getMixedLowPad()), shape = source.sizes;
  for (auto [size, before, after] : llvm::zip(shape, low, op.getMixedHighPad()))
    size = sizes.add(size, sizes.add(before, sizes.get(after)));
  // A convolution has put the dimensions in the order that it wants.
  auto order = llvm::to_vector(llvm::seq<int64_t>(rank));
  if (!feedsContraction(op))
    sortByStride(order, getLeadingStrides(source.value, rank));

  LazyTensor result = memory.allocate(source.value->type, shape, order);
  const Expr *padding = pool.scalar(op.getConstantPaddingValue(), rank);
  bool fillsAll = memory.getDevice().costs->hasCostlyLaunches();
  if (fillsAll)
    memory.store({shape, padding}, result.value->access);
  for (unsigned dim = 0; dim < rank && !fillsAll; ++dim) {
    Sizes margin = shape, start(rank);
    margin[dim] = low[dim];
    memory.store({margin, padding}, result.value->access);
    margin[dim] = sizes.get(op.getMixedHighPad()[dim]);
    start[dim] = sizes.add(low[dim], source.sizes[dim]);
    memory.store({margin, padding}, getWindow(result, start));
  }
  memory.store(source, getWindow(result, low),
               "a padded tensor is stored whole");
  return result;
}

LazyTensor Tracer::traceConcat(tensor::ConcatOp op) {
  auto inputs = llvm::map_to_vector<4>(op.getInputs(),
                                       [&](Value input) { return get(input); });
  uint64_t dim = op.getDim();
  Sizes shape = inputs.front().sizes, offsets(shape.size());
  for (const LazyTensor &input : llvm::drop_begin(inputs))
    shape[dim] = sizes.add(shape[dim], input.sizes[dim]);
  auto order = llvm::to_vector(llvm::seq(int64_t(shape.size())));
  sortByStride(order, getLeadingStrides(inputs.front().value, shape.size()));

  LazyTensor result = memory.allocate(inputs.front().value->type, shape, order);
  for (const LazyTensor &input : inputs) {
    memory.store(input, getWindow(result, offsets),
                 "a concatenation is stored whole");
    offsets[dim] = sizes.add(offsets[dim], input.sizes[dim]);
  }
  return result;
}

/// Whether a serial loop should compute the elements of `tensor` as it reads
/// them. It could then not update in place an argument that they come from.
static bool isComputedInLoop(const LazyTensor &tensor,
                             ArrayRef<const Expr *> initialLoads) {
  Cost cost(tensor);
  return !cost.raises && !cost.hasSlowMath && cost.ops <= kMaxCheapIndexOps &&
         llvm::none_of(initialLoads, [&](const Expr *load) {
           return loadsFrom(tensor, load->access.buffer);
         });
}

void Tracer::traceSerialLoop(scf::ForOp loop) {
  SmallVector<const Expr *> initialLoads;
  for (Value start : llvm::make_filter_range(loop.getInitArgs(), isShaped))
    initialLoads.append(getLoads(get(start).value));
  DenseMap<Value, const Expr *> inside;
  visitUsedValuesDefinedAbove(loop->getRegions(), [&](OpOperand *use) {
    Value tensor = use->get();
    if (!isShaped(tensor))
      return;
    if (!tensor.hasOneUse() || !isComputedInLoop(get(tensor), initialLoads))
      set(tensor, memory.materialize(get(tensor)));
    inside[tensor] = get(tensor).value;
  });
  for (auto [start, result] :
       llvm::zip(loop.getInitArgs(), loop.getResults())) {
    if (!isShaped(start))
      continue;
    LazyTensor initial = get(start);
    LazyTensor output = tensors[result] =
        memory.allocate(initial.value->type, initial.sizes);
    if (!start.getDefiningOp<tensor::EmptyOp>())
      memory.store(initial, output.value->access, kPartialUpdate);
    inside[result] = output.value;
  }
  KernelBuilder b(memory.getHost(), sizes, memory.getDevice().name);
  writeSerialLoop(b, loop, std::move(inside));
}

bool Tracer::canTrace(Operation *op) {
  auto rankOf = [](Value value) {
    return cast<ShapedType>(value.getType()).getRank();
  };
  return TypeSwitch<Operation *, bool>(op)
      .Case<linalg::LinalgOp, tensor::EmptyOp, tensor::CastOp, tensor::ConcatOp,
            tensor::CollapseShapeOp, tensor::ExpandShapeOp,
            tensor::FromElementsOp, structured::AttentionGradOp,
            structured::ScanOp, structured::ArgsortOp, structured::FactorizeOp,
            structured::TriangularSolveOp, structured::FftOp,
            structured::MersenneTwisterOp, structured::QuantizedMatmulOp>(
          [](auto) { return true; })
      .Case([](structured::AttentionOp attention) {
        return attention.hasKernelForm();
      })
      .Case([](arith::ConstantOp constant) {
        return isa<RankedTensorType>(constant.getType()) &&
               isa<SplatElementsAttr>(constant.getValue());
      })
      .Case([](tensor::ReshapeOp reshape) {
        auto list = reshape.getShape().getDefiningOp<tensor::FromElementsOp>();
        return list && list.getType().getElementType().isIndex();
      })
      .Case(
          [](tensor::PadOp pad) { return bool(pad.getConstantPaddingValue()); })
      .Case<tensor::ExtractSliceOp, tensor::InsertSliceOp>([&](auto slice) {
        return rankOf(slice->getOperand(0)) == rankOf(slice.getResult());
      })
      .Default(isSerialLoop);
}

LogicalResult Tracer::trace(Operation *op) {
  memory.getHost().setLoc(op->getLoc());
  memory.setDevice(residence.get(op));
  pool.setOrigin(op->getLoc());
  if (auto generic = dyn_cast<linalg::LinalgOp>(op))
    return traceLinalg(generic);
  if (auto scan = dyn_cast<structured::ScanOp>(op))
    return traceScan(scan);
  // These store their results.
  if (auto attention = dyn_cast<structured::AttentionGradOp>(op))
    traceAttentionGrad(attention);
  else if (auto twister = dyn_cast<structured::MersenneTwisterOp>(op))
    traceMersenneTwister(twister);
  else if (auto factorization = dyn_cast<structured::FactorizeOp>(op))
    traceFactorize(factorization);
  else if (auto solve = dyn_cast<structured::TriangularSolveOp>(op))
    traceTriangularSolve(solve);
  else if (auto loop = dyn_cast<scf::ForOp>(op))
    traceSerialLoop(loop);
  else
    traceOneResult(op);
  return success();
}

void Tracer::traceOneResult(Operation *op) {
  Value result = op->getResult(0);
  define(
      result,
      TypeSwitch<Operation *, LazyTensor>(op)
          .Case([&](tensor::EmptyOp empty) -> LazyTensor {
            Type element = getElementTypeOrSelf(result);
            return {getSizes(result, empty.getDynamicSizes()),
                    pool.constant(Builder(op).getZeroAttr(element))};
          })
          .Case([&](arith::ConstantOp constant) -> LazyTensor {
            auto splat = cast<SplatElementsAttr>(constant.getValue());
            return {getSizes(result, {}),
                    pool.constant(splat.getSplatValue<TypedAttr>())};
          })
          .Case([&](tensor::CastOp) { return get(op->getOperand(0)); })
          .Case(
              [&](tensor::FromElementsOp list) { return traceElements(list); })
          .Case([&](tensor::ExtractSliceOp slice) { return traceSlice(slice); })
          .Case([&](tensor::InsertSliceOp slice) { return traceInsert(slice); })
          .Case([&](tensor::PadOp pad) { return tracePad(pad); })
          .Case([&](tensor::ConcatOp concat) { return traceConcat(concat); })
          .Case([&](structured::ArgsortOp sort) { return traceArgsort(sort); })
          .Case([&](structured::FftOp fft) { return traceFft(fft); })
          .Case([&](structured::AttentionOp attention) {
            return traceAttention(attention);
          })
          .Case([&](structured::QuantizedMatmulOp matmul) {
            return traceQuantizedMatmul(matmul);
          })
          .Default([&](Operation *) { return traceReshape(op); }));
}

} // namespace tenon::fusion
