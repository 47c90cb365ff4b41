// Matmuls, windows and attention. Their accumulators have 64 bits.

#include "Evaluation.h"

#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;

namespace tenon::interpreter {

static Shape join(Point front, Point back) {
  Shape whole(front);
  llvm::append_range(whole, back);
  return whole;
}

static Point getBatch(Point point) { return point.drop_back(2); }

/// In `dtype`. Each operand is a batch of matrices.
static Tensor multiplyMatrices(Evaluation &e, const Tensor &lhs,
                               const Tensor &rhs, TenonDtype dtype) {
  int64_t depth = lhs.shape.back();
  e.require(depth == rhs.shape.end()[-2],
            "has inner sizes that differ: " + Twine(depth) + " and " +
                Twine(rhs.shape.end()[-2]));
  Shape batch = e.broadcast(getBatch(lhs.shape), getBatch(rhs.shape));
  auto rule = [&](Point point) {
    Shape left(point), right(point);
    Element total = Element(0).to(dtype).widen();
    for (int64_t index = 0; index < depth; ++index) {
      left.back() = right.end()[-2] = index;
      total = total + lhs.at(left).widen() * rhs.at(right).widen();
    }
    return total;
  };
  return e.generate(join(batch, {lhs.shape.end()[-2], rhs.shape.back()}), rule,
                    dtype);
}

static Tensor evaluate(Evaluation &e, MatmulOp op) {
  Tensor lhs = e.get(op.getLhs()), rhs = e.get(op.getRhs());
  bool isRow = lhs.getRank() == 1, isColumn = rhs.getRank() == 1;
  if (isRow)
    lhs.shape.insert(lhs.shape.begin(), 1);
  if (isColumn)
    rhs.shape.push_back(1);
  Tensor result = multiplyMatrices(e, lhs, rhs, toDtype(op.getType()));
  if (isRow)
    result.shape.erase(result.shape.end() - 2);
  if (isColumn)
    result.shape.pop_back();
  return result;
}

static Tensor evaluate(Evaluation &e, QuantizedMatmulOp op) {
  const Tensor &input = e.get(op.getInput()), &weight = e.get(op.getWeight()),
               &scale = e.get(op.getScale());
  e.require(!op.getInputZeroPoint() ||
                e.get(op.getInputZeroPoint()).shape[0] == input.shape[0],
            "has other zero points than rows");
  auto getZero = [&](Value zeros, Point point) {
    return zeros ? e.get(zeros).at(point) : Element(0);
  };
  auto rule = [&](Point point) {
    Element total(0.0);
    for (int64_t k = 0; k < input.shape[1]; ++k) {
      Shape group{point[1], k / weight.shape[2]};
      int64_t stored = weight.at(join(group, k % weight.shape[2])).getInteger();
      if (op.getNibbles())
        stored = weight.dtype == TenonInt8 ? llvm::SignExtend64<4>(stored)
                                           : stored & 15;
      Element x = input.at({point[0], k}), step = scale.at(group);
      if (x.isIntegral())
        step = step.widen();
      Element level =
          step.like(stored) - step.like(getZero(op.getZeroPoint(), group));
      x = total.like(x) - total.like(getZero(op.getInputZeroPoint(), point[0]));
      total = total + x * (level * step).widen();
    }
    return total;
  };
  return e.generate({input.shape[0], weight.shape[0]}, rule);
}

static Tensor addProduct(Evaluation &e, auto op) {
  const Tensor &input = e.get(op.getInput()), &lhs = e.get(op.getLhs()),
               &rhs = e.get(op.getRhs());
  e.require(getBatch(lhs.shape) == getBatch(rhs.shape),
            "has batches of different sizes");
  Type compute = getComputeDtype(op.getType().getElementType());
  Tensor product = multiplyMatrices(e, lhs, rhs, toDtype(compute));
  Element one = Element(1).to(product.dtype);
  Element alpha = op.getAlpha() ? e.getArgument(op.getAlpha(), compute) : one;
  Element beta = op.getBeta() ? e.getArgument(op.getBeta(), compute) : one;
  if (beta.isTrue())
    e.requireBroadcasts(input.shape, product.shape);
  auto scale = [&](Element x, Element factor) {
    return factor == one ? one.like(x) : one.like(x) * factor;
  };
  return e.generate(product.shape, [&](Point point) {
    Element scaled = scale(product.at(point), alpha);
    return beta.isTrue()
               ? multiplyAdd(one, scale(input.at(point), beta), scaled)
               : scaled;
  });
}

namespace {
/// The windows on a tensor's last dimensions.
struct Windows {
  Shape input, window, stride, padding, dilation, counts;

  Windows(Evaluation &e, auto op, Point sizes, Point spacing, bool ceilMode)
      : input(Point(e.get(op.getInput()).shape).take_back(sizes.size())),
        window(sizes), stride(op.getStride()), padding(op.getPadding()),
        dilation(spacing) {
    for (size_t dim = 0; dim < window.size(); ++dim) {
      int64_t slack =
          input[dim] + 2 * padding[dim] - dilation[dim] * (window[dim] - 1) - 1;
      int64_t steps = ceilMode ? llvm::divideCeilSigned(slack, stride[dim])
                               : llvm::divideFloorSigned(slack, stride[dim]);
      // The last window may not start in the padding.
      steps -= ceilMode && steps * stride[dim] >= input[dim] + padding[dim];
      e.require(steps >= 0, "has a window that is larger than its input");
      counts.push_back(steps + 1);
    }
  }

  /// Visits each tap of the window that `point` ends with. `place` is in the
  /// input, and `reach` is how far outside it lies: 0 inside, 1 in the padding,
  /// and 2 beyond.
  void forEachTap(Evaluation &e, Point point,
                  function_ref<void(Point tap, Point place, int reach)> visit) {
    point = point.take_back(window.size());
    e.forEach(window, [&](Point tap) {
      Shape place;
      int reach = 0;
      for (size_t dim = 0; dim < window.size(); ++dim) {
        int64_t index =
            point[dim] * stride[dim] - padding[dim] + tap[dim] * dilation[dim];
        reach = std::max(reach, (index < 0 || index >= input[dim]) +
                                    (index >= input[dim] + padding[dim]));
        place.push_back(index);
      }
      visit(tap, place, reach);
    });
  }
};
} // namespace

static Tensor evaluate(Evaluation &e, ConvolutionOp op) {
  const Tensor &input = e.get(op.getInput()), &weight = e.get(op.getWeight());
  int64_t groups = op.getGroups(), features = weight.shape[0],
          channels = weight.shape[1];
  e.require(input.shape[1] == channels * groups,
            "has other channels than its weight is for");
  e.require(features % groups == 0, "cannot split its features into groups");
  e.require(!op.getBias() || e.get(op.getBias()).shape[0] == features,
            "has a bias of the wrong size");
  Windows windows(e, op, Point(weight.shape).drop_front(2), op.getDilation(),
                  false);
  auto rule = [&](Point point) {
    int64_t feature = point[1],
            first = feature / (features / groups) * channels;
    Element zero = Element(0).to(input.dtype).widen(), total = zero;
    windows.forEachTap(e, point, [&](Point tap, Point place, int reach) {
      Shape from = join({point[0], first}, place), of = join({feature, 0}, tap);
      for (; of[1] < channels; ++of[1], ++from[1])
        total = total +
                (reach ? zero : input.at(from).widen()) * weight.at(of).widen();
    });
    return op.getBias() ? total + e.get(op.getBias())[feature].widen() : total;
  };
  return e.generate(join({input.shape[0], features}, windows.counts), rule);
}

/// Yields the maxima, and returns their positions.
static Tensor evaluate(Evaluation &e, MaxPoolOp op) {
  const Tensor &input = e.get(op.getInput());
  Windows windows(e, op, op.getWindow(), op.getDilation(), op.getCeilMode());
  size_t count = windows.window.size();
  Shape shape = join(Point(input.shape).drop_back(count), windows.counts);
  Tensor positions = e.allocate(TenonInt64, shape), plane{{}, windows.input};
  e.yield(e.generate(shape, [&](Point point) {
    std::optional<Element> best;
    int64_t position = 0;
    windows.forEachTap(e, point, [&](Point, Point place, int reach) {
      if (reach)
        return;
      Element x = input.at(join(point.drop_back(count), place));
      if (!best || *best < x || x.isNan())
        std::tie(best, position) = std::pair(x, plane.locate(place));
    });
    positions.set(positions.locate(point), position);
    return best.value_or(-HUGE_VAL);
  }));
  return positions;
}

static Tensor evaluate(Evaluation &e, AvgPoolOp op) {
  const Tensor &input = e.get(op.getInput());
  size_t count = op.getWindow().size();
  Windows windows(e, op, op.getWindow(), Shape(count, 1), op.getCeilMode());
  Shape shape = join(Point(input.shape).drop_back(count), windows.counts);
  return e.generate(shape, [&](Point point) {
    double total = 0, divisor = 0;
    windows.forEachTap(e, point, [&](Point, Point place, int reach) {
      divisor += reach <= (op.getExcludePadding() ? 0 : 1);
      if (!reach)
        total += input.at(join(point.drop_back(count), place)).getDouble();
    });
    return total / divisor;
  });
}

static Tensor evaluate(Evaluation &e, GeluOp op) {
  using std::numbers::pi, std::numbers::sqrt2;
  const Tensor &input = e.get(op.getInput());
  return e.generate(input.shape, [&](Point point) {
    double x = input.at(point).getDouble();
    double step =
        op.getTanh() ? std::tanh(std::sqrt(2 / pi) * (x + 0.044715 * x * x * x))
                     : std::erf(x / sqrt2);
    return x / 2 * (1 + step);
  });
}

static Tensor transpose(Evaluation &e, const Tensor &matrices) {
  auto order = llvm::to_vector(llvm::seq(matrices.getRank()));
  std::swap(order.end()[-1], order.end()[-2]);
  return e.permute(matrices, order);
}

static double getScale(Evaluation &e, auto op) {
  return op.getScale()
             ? op.getScale()->convertToDouble()
             : 1 / std::sqrt(double(e.get(op.getQuery()).shape.back()));
}

/// The softmax of an attention's scores, in f64.
static Tensor getWeights(Evaluation &e, auto op, const Tensor &key) {
  Tensor scores = multiplyMatrices(e, e.get(op.getQuery()), transpose(e, key),
                                   TenonFloat64);
  double scale = getScale(e, op);
  if (op.getMask())
    e.requireBroadcasts(e.get(op.getMask()).shape, scores.shape);
  auto getScore = [&](Point point) {
    double score = scores.at(point).getDouble() * scale;
    Element mask = op.getMask() ? e.get(op.getMask()).at(point) : true;
    score += !mask.isIntegral() ? mask.getDouble()
             : mask.isTrue()    ? 0
                                : -HUGE_VAL;
    return op.getCausal() && point.back() > point.end()[-2] ? -HUGE_VAL : score;
  };
  Tensor weights = e.generate(
      scores.shape, [&](Point point) { return getScore(point); }, TenonFloat64);
  int64_t length = weights.shape.back();
  for (int64_t start = 0; !e.error && start < weights.getCount();
       start += length) {
    auto *row = static_cast<double *>(weights.data.get()) + start;
    double peak = *std::max_element(row, row + length), sum = 0;
    for (double &weight : MutableArrayRef(row, length))
      sum += weight = std::exp(weight - (peak == -HUGE_VAL ? 0 : peak));
    for (double &weight : MutableArrayRef(row, length))
      weight = sum == 0 ? 0 : weight / sum;
  }
  return weights;
}

static Tensor evaluate(Evaluation &e, AttentionOp op) {
  return multiplyMatrices(e, getWeights(e, op, e.get(op.getKey())),
                          e.get(op.getValue()), toDtype(op.getType()));
}

static void evaluateGradients(Evaluation &e, AttentionGradOp op) {
  const Tensor &grad = e.get(op.getGrad()), &query = e.get(op.getQuery()),
               &key = e.get(op.getKey()), &value = e.get(op.getValue());
  Point q = query.shape, k = key.shape;
  int64_t sharers = q[1] / std::max<int64_t>(k[1], 1), values = value.shape[3];
  e.require(sharers * k[1] == q[1],
            "cannot share its key's heads evenly among its query's");
  if (!e.require(k[0] == q[0] && k[3] == q[3] &&
                     value.shape == Shape{q[0], k[1], k[2], values} &&
                     grad.shape == Shape{q[0], q[1], q[2], values},
                 "has operands whose sizes differ"))
    return;
  auto repeatHeads = [&](const Tensor &x) {
    return e.generate({q[0], q[1], k[2], x.shape[3]}, [&](Point at) {
      return x.at({at[0], at[1] / sharers, at[2], at[3]});
    });
  };
  // The sum over the heads that share a key of transpose(lhs) @ rhs.
  auto gather = [&](const Tensor &lhs, const Tensor &rhs) {
    Tensor each = multiplyMatrices(e, transpose(e, lhs), rhs, TenonFloat64);
    return e.generate({q[0], k[1], k[2], rhs.shape[3]}, [&](Point at) {
      double total = 0;
      for (int64_t head = at[1] * sharers; head < (at[1] + 1) * sharers; ++head)
        total += each.at({at[0], head, at[2], at[3]}).getDouble();
      return total;
    });
  };
  Tensor keys = repeatHeads(key), weights = getWeights(e, op, keys);
  Tensor ofWeights =
      multiplyMatrices(e, grad, transpose(e, repeatHeads(value)), TenonFloat64);
  Tensor means = e.generate(
      {q[0], q[1], q[2], 1},
      [&](Point row) {
        double total = 0;
        for (Shape at(row); at[3] < k[2]; ++at[3])
          total += weights.at(at).getDouble() * ofWeights.at(at).getDouble();
        return total;
      },
      TenonFloat64);
  Tensor ofScores = e.generate(
      weights.shape,
      [&](Point at) {
        return weights.at(at) * (ofWeights.at(at) - means.at(at)) *
               Element(getScale(e, op));
      },
      TenonFloat64);
  e.yield(multiplyMatrices(e, ofScores, keys, query.dtype));
  e.yield(gather(ofScores, query));
  e.yield(gather(weights, grad));
}

bool evaluateLayer(Evaluation &e) {
  if (auto op = dyn_cast<AttentionGradOp>(e.op))
    return evaluateGradients(e, op), true;
  TypeSwitch<Operation *>(e.op)
      .Case<MatmulOp, QuantizedMatmulOp, ConvolutionOp, MaxPoolOp, AvgPoolOp,
            GeluOp, AttentionOp>([&](auto op) { e.yield(evaluate(e, op)); })
      .Case<AddmmOp, BaddbmmOp>([&](auto op) { e.yield(addProduct(e, op)); });
  return !e.results.empty();
}

} // namespace tenon::interpreter
