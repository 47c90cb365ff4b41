// The ops that work on whole rows. Their totals have 64 bits.

#include "Evaluation.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon::interpreter {

namespace {
/// The elements along some dimensions, at one point of the others.
struct Row {
  const Tensor &tensor;
  int64_t start, size;

  Element operator[](int64_t index) const {
    return tensor[start + index].widen();
  }
  void set(int64_t index, Element value) const {
    tensor.set(start + index, value);
  }
  Element like(Element value) const { return value.to(tensor.dtype).widen(); }

  Element fold(Element total, auto combine) const {
    for (int64_t index = 0; index < size; ++index)
      total = combine(total, (*this)[index]);
    return total;
  }
  Element sum() const { return fold(like(0), std::plus()); }
  Element mean() const {
    Element total = sum();
    return total.like(total.getComplex() / double(size));
  }
  double sumSquaredDeviations() const {
    Element center = mean();
    return fold(0.0,
                [&](Element total, Element x) {
                  return total + (x - center) * (x - center);
                })
        .getDouble();
  }
  int64_t find(Element wanted) const {
    int64_t index = 0;
    while ((*this)[index] != wanted && !(*this)[index].isNan())
      ++index;
    return index;
  }
};

/// A tensor with the dimensions in `dims` moved last.
struct Rows {
  Shape order, others;
  int64_t size = 1;
  Tensor moved;

  Rows(Evaluation &e, const Tensor &input, Point dims) {
    for (bool isLast : {false, true})
      for (int64_t dim = 0; dim < input.getRank(); ++dim)
        if (llvm::is_contained(dims, dim) == isLast)
          order.push_back(dim);
    moved = e.permute(input, order);
    others.assign(Point(moved.shape).drop_back(dims.size()));
    size = llvm::product_of(Point(moved.shape).take_back(dims.size()));
  }
};
} // namespace

static Element findExtreme(Row row, Element (*pick)(Element, Element)) {
  return row.fold(row[0], pick);
}

/// The first NaN, or else the first element that is the extreme.
static Element findPosition(Row row, Element (*pick)(Element, Element)) {
  return row.find(findExtreme(row, pick));
}

static Tensor reduceRows(Evaluation &e, auto op, bool mayBeEmpty,
                         function_ref<Element(Row)> rule) {
  const Tensor &input = e.get(op.getInput());
  Rows rows(e, input, op.getDims());
  e.require(mayBeEmpty || rows.size > 0,
            "cannot reduce a dimension that is empty");
  Shape shape = op.getKeepdim() ? input.shape : rows.others;
  if (op.getKeepdim())
    for (int64_t dim : op.getDims())
      shape[dim] = 1;
  int64_t number = 0;
  return e.generate(shape, [&](Point) {
    return rule({rows.moved, number++ * rows.size, rows.size});
  });
}

/// `rule` reads one row and writes another.
static Tensor mapRows(Evaluation &e, Value input, Point dims,
                      function_ref<void(Row, Row)> rule) {
  Rows rows(e, e.get(input), dims);
  Tensor result =
      e.allocate(toDtype(e.op->getResult(0).getType()), rows.moved.shape);
  int64_t start = 0;
  e.forEach(rows.others, [&](Point) {
    rule({rows.moved, start, rows.size}, {result, start, rows.size});
    start += rows.size;
  });
  return e.permute(result, invertPermutationVector(rows.order));
}

static Tensor scanRows(Evaluation &e, auto op, int first, auto combine) {
  return mapRows(e, op.getInput(), int64_t(op.getDim()), [&](Row in, Row out) {
    Element total = in.like(first);
    for (int64_t index = 0; index < in.size; ++index)
      out.set(index, total = combine(total, in[index]));
  });
}

/// `isBehind(x, y)` says that `x` does not replace the extreme `y`.
static Tensor scanExtremes(Evaluation &e, auto op, auto isBehind) {
  return mapRows(e, op.getInput(), int64_t(op.getDim()), [&](Row in, Row out) {
    for (int64_t index = 0, best = 0; index < in.size; ++index) {
      if (in[index].isNan() ||
          !(in[best].isNan() || isBehind(in[index], in[best])))
        best = index;
      out.set(index, in[best]);
    }
  });
}

static Tensor evaluate(Evaluation &e, LogcumsumexpOp op) {
  return mapRows(e, op.getInput(), int64_t(op.getDim()), [&](Row in, Row out) {
    double total = -HUGE_VAL;
    for (int64_t index = 0; index < in.size; ++index) {
      double term = in[index].getDouble();
      if (term != total || std::isfinite(term))
        total = std::max(total, term) +
                std::log1p(std::exp(-std::abs(total - term)));
      out.set(index, total);
    }
  });
}

static Tensor softmax(Evaluation &e, auto op, bool isLogarithm) {
  return mapRows(e, op.getInput(), int64_t(op.getDim()), [&](Row in, Row out) {
    double peak = in.fold(-HUGE_VAL, greater).getDouble(), sum = 0;
    for (int64_t index = 0; index < in.size; ++index)
      sum += std::exp(in[index].getDouble() - peak);
    for (int64_t index = 0; index < in.size; ++index) {
      double shifted = in[index].getDouble() - peak;
      out.set(index,
              isLogarithm ? shifted - std::log(sum) : std::exp(shifted) / sum);
    }
  });
}

static Tensor evaluate(Evaluation &e, ArgsortOp op) {
  return mapRows(e, op.getInput(), int64_t(op.getDim()), [&](Row in, Row out) {
    auto isBelow = [&](int64_t i, int64_t j) {
      return in[i] < in[j] || (in[j].isNan() && !in[i].isNan());
    };
    auto *positions = static_cast<int64_t *>(out.tensor.data.get()) + out.start;
    std::iota(positions, positions + in.size, 0);
    std::sort(positions, positions + in.size, [&](int64_t i, int64_t j) {
      bool below = isBelow(i, j), above = isBelow(j, i);
      return below == above ? i < j : op.getDescending() ? above : below;
    });
  });
}

static Tensor evaluate(Evaluation &e, LayerNormOp op) {
  const Tensor &input = e.get(op.getInput());
  auto dims = llvm::to_vector(llvm::seq(int64_t(op.getDim()), input.getRank()));
  Value weight = op.getWeight(), bias = op.getBias();
  for (Value parameter : {weight, bias})
    e.require(!parameter || Point(e.get(parameter).shape) ==
                                Point(input.shape).take_back(dims.size()),
              "has a weight or a bias of the wrong shape");
  return mapRows(e, op.getInput(), dims, [&](Row in, Row out) {
    double mean = in.mean().getDouble();
    double deviation = std::sqrt(in.sumSquaredDeviations() / double(in.size) +
                                 op.getEps().convertToDouble());
    for (int64_t index = 0; index < in.size; ++index) {
      double x = (in[index].getDouble() - mean) / deviation;
      x = weight ? x * e.get(weight)[index].getDouble() : x;
      out.set(index, bias ? x + e.get(bias)[index].getDouble() : x);
    }
  });
}

static Element variance(Row row, double correction) {
  return row.sumSquaredDeviations() /
         std::max(double(row.size) - correction, 0.0);
}

static int64_t countTrue(Row row) {
  return row
      .fold(0, [](Element total, Element x) { return total + int(x.isTrue()); })
      .getInteger();
}

static void evaluateMoments(Evaluation &e, MomentsOp op) {
  double correction = op.getCorrection().convertToDouble();
  e.yield(reduceRows(e, op, true, [](Row row) { return row.mean(); }));
  e.yield(reduceRows(e, op, true,
                     [&](Row row) { return variance(row, correction); }));
  e.yield(reduceRows(e, op, true, [&](Row row) {
    return std::sqrt(Element(variance(row, correction)).getDouble());
  }));
}

bool evaluateReduction(Evaluation &e) {
  if (auto moments = dyn_cast<MomentsOp>(e.op))
    return evaluateMoments(e, moments), true;
  // clang-format off
#define REDUCE(Op, mayBeEmpty, formula) \
  Case([&](Op op) { return reduceRows(e, op, mayBeEmpty, [&](Row row) -> Element { return formula; }); })
  auto result = TypeSwitch<Operation *, std::optional<Tensor>>(e.op)
      .REDUCE(SumOp, true, row.sum())
      .REDUCE(ProdOp, true, row.fold(row.like(1), std::multiplies()))
      .REDUCE(MeanOp, true, row.mean())
      .REDUCE(VarOp, true, variance(row, op.getCorrection().convertToDouble()))
      .REDUCE(AmaxOp, false, findExtreme(row, greater))
      .REDUCE(AminOp, false, findExtreme(row, lesser))
      .REDUCE(ArgmaxOp, false, findPosition(row, greater))
      .REDUCE(ArgminOp, false, findPosition(row, lesser))
      .REDUCE(AnyOp, true, countTrue(row) > 0)
      .REDUCE(AllOp, true, countTrue(row) == row.size)
      .Case([&](CumsumOp op) { return scanRows(e, op, 0, std::plus()); })
      .Case([&](CumprodOp op) { return scanRows(e, op, 1, std::multiplies()); })
      .Case([&](CummaxOp op) { return scanExtremes(e, op, [](Element x, Element y) { return x < y; }); })
      .Case([&](CumminOp op) { return scanExtremes(e, op, [](Element x, Element y) { return y < x; }); })
      .Case([&](SoftmaxOp op) { return softmax(e, op, /*isLogarithm=*/false); })
      .Case([&](LogSoftmaxOp op) { return softmax(e, op, /*isLogarithm=*/true); })
      .Case<ArgsortOp, LayerNormOp, LogcumsumexpOp>([&](auto op) { return evaluate(e, op); })
      .Default(std::nullopt);
#undef REDUCE
  // clang-format on
  if (result)
    e.yield(*result);
  return result.has_value();
}

} // namespace tenon::interpreter
