#include "Tiling.h"

#include "Microkernel.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tenon::cpu {

/// A task does at least this much, a few microseconds' worth, so that handing
/// it to another thread pays.
static constexpr int64_t kTaskWork = 32768;
/// The elements of a tile, whose few buffers then fit in the L1 cache.
static constexpr int64_t kTileElements = 2048;
/// The most adjacent elements that a column reduction takes from each row.
static constexpr int64_t kMaxRun = 2048;
/// The L2 cache that goes to each element of a tile of whole rows between
/// two matmuls, whose several buffers share it with the panels.
static constexpr int64_t kChainBytesPerElement = 32;
static constexpr int64_t kMaxChainRows = 128;
/// Matmuls are cut in at least this many tiles, if they can be.
static constexpr int64_t kMinMatmulTiles = 16;

/// About the rows in a tile of a GEMV, and a number that divides its tiles.
static constexpr int64_t kStreamedRows = 64, kStreamedTiles = 8;

Stage Box::cut(Stage stage) const {
  for (auto [loop, start] : llvm::enumerate(begin))
    stage = stage.slice(loop, start, extent[loop]);
  return stage;
}

Index getEvenBlock(Index size, Index limit) {
  Index count = max(ceilDiv(size, max(limit, 1)), 1);
  return max(ceilDiv(size, count), 1);
}

/// One point of the batch, and about `limit` rows: whole inner loops, a part of
/// the next, and one iteration of the rest.
static Indices tileRows(const Stage &stage, const Contraction &matmul,
                        Index limit) {
  Indices tile(matmul.getColumnLoop(), 1);
  for (unsigned loop = tile.size(); loop-- > matmul.getFirstRowLoop();) {
    Index size = max(stage.sizes[loop], 1);
    tile[loop] = getEvenBlock(size, limit);
    if (loop + 1 == tile.size())
      tile[loop] = min(roundUp(tile[loop], matmul.getTileRows()), size);
    limit = limit / size;
  }
  return tile;
}

/// The rows of a matmul's tile, over which a panel's loading is spread. Unless
/// K is very long, they stay in the L2 cache from one panel to the next.
static Index getMatmulRows(const Emitter &b, const Stage &stage,
                           const Contraction &matmul) {
  auto most = std::clamp<int64_t>(b.machine.l2Bytes / 4096, 128, 256);
  std::optional<int64_t> k = product(stage.getReductionSizes()).getConstant();
  // A copy of float rows is cut along K instead.
  if (!k || (matmul.copiesLhs() && !matmul.getFactorType().isInteger()))
    return most;
  int64_t rowBytes =
      std::max<int64_t>(*k, 1) * getByteSize(matmul.getFactorType());
  return std::clamp(b.machine.l2Bytes / 2 / rowBytes,
                    most / (matmul.copiesLhs() ? 4 : 2), most);
}

static Indices tileMatmul(const Emitter &b, const Stage &stage,
                          const Contraction &matmul) {
  Indices tile = tileRows(stage, matmul, getMatmulRows(b, stage, matmul));
  int64_t rowTiles = std::max<int64_t>(
      estimate(stage.getParallelSizes().drop_back()) / estimate(tile), 1);
  // Copied rows are copied again for each tile of columns, and AMX is done
  // with a tile much sooner.
  int64_t columns = matmul.usesMatrixTiles() ? 512
                    : matmul.copiesLhs()     ? 256
                                             : 64;
  int64_t fewest = matmul.copiesLhs() ? kMinMatmulTiles / 4 : kMinMatmulTiles;
  Index size = stage.sizes[matmul.getColumnLoop()];
  while (columns > matmul.getPanelWidth() && size.getConstant() &&
         rowTiles * llvm::divideCeilSigned(estimate(size), columns) < fewest)
    columns /= 2;
  tile.push_back(std::max(columns, matmul.getPanelWidth()));
  return tile;
}

static Index getInnerCount(const Stage &stage, unsigned sharedCount) {
  return product(ArrayRef(stage.sizes).drop_front(sharedCount));
}

static Indices tileLoops(const Emitter &b, ArrayRef<PlannedStage> stages,
                         unsigned sharedCount) {
  ArrayRef<Index> sizes =
      ArrayRef(stages[0].stage.sizes).take_front(sharedCount);
  auto weigh = [&](const PlannedStage &planned) {
    return estimate(ArrayRef(planned.stage.sizes).drop_front(sharedCount));
  };
  const PlannedStage &heaviest =
      *llvm::max_element(stages, [&](const auto &lhs, const auto &rhs) {
        return weigh(lhs) < weigh(rhs);
      });

  // The loops that vectors run along keep some length.
  SmallVector<int64_t> least(sharedCount + 1, 1);
  auto require = [&](unsigned loop, int64_t length) {
    int64_t &own = least[std::min(loop, sharedCount)];
    own = std::max(own, length);
  };
  for (const PlannedStage &planned : stages) {
    const auto &plan = std::get<VectorPlan>(planned.plan);
    if (weigh(planned) < weigh(heaviest) ||
        plan.loop >= planned.stage.sizes.size())
      continue;
    // A column reduction reads long runs, but leaves a few tiles for the
    // threads.
    auto quarter = int64_t(llvm::bit_floor(
        uint64_t(planned.stage.sizes[plan.loop].getConstant().value_or(1024)) /
        4));
    require(plan.loop, std::clamp<int64_t>(planned.stage.combiner ? quarter : 0,
                                           4 * b.getWidth(), kMaxRun));
    if (plan.jammed)
      require(*plan.jammed, (plan.loop < planned.stage.parallelCount ? 16 : 1) *
                                kJammedPoints);
    if (plan.jammed == planned.stage.parallelCount - 1 &&
        streamsRows(planned.stage, plan.loop)) {
      Index rows = estimate(planned.stage.sizes[*plan.jammed]);
      Index tiles = roundUp(ceilDiv(rows, kStreamedRows), kStreamedTiles);
      require(*plan.jammed,
              estimate(roundUp(ceilDiv(rows, tiles), kJammedPoints)));
    }
    if (plan.across) {
      // Squares follow a few long rows, which the processor fetches ahead.
      require(plan.loop, plan.isSquare ? kMaxRun : 128);
      require(*plan.across, plan.isSquare ? b.getWidth() : 64);
    }
  }

  Indices tile;
  for (auto [size, length] : llvm::zip(sizes, least))
    tile.push_back(max(min(size, length), 1));
  Index inner = max(getInnerCount(heaviest.stage, sharedCount), 1);
  for (unsigned loop = sharedCount; loop-- > 0;) {
    tile[loop] = 1;
    Index room = kTileElements / (product(tile) * inner);
    if (std::optional<int64_t> known = room.getConstant();
        known && *known < estimate(sizes[loop]))
      room = int64_t(llvm::bit_floor(uint64_t(*known)));
    Index length = max(room / least[loop], 1) * least[loop];
    tile[loop] = max(min(length, sizes[loop]), 1);
  }
  return tile;
}

Indices chooseTile(const Emitter &b, ArrayRef<PlannedStage> stages,
                   unsigned sharedCount) {
  const Stage &first = stages.front().stage;
  if (first.isScan) {
    Indices tile(sharedCount, 1);
    if (sharedCount > 0)
      tile.back() =
          max(min(first.sizes[sharedCount - 1], getScannedRows(first)), 1);
    return tile;
  }
  if (const auto *winograd = std::get_if<Winograd>(&stages.front().plan))
    return winograd->chooseTile(first);
  const auto *matmul = std::get_if<Contraction>(&stages.front().plan);
  if (!matmul)
    return tileLoops(b, stages, sharedCount);
  if (sharedCount == first.parallelCount)
    return tileMatmul(b, first, *matmul);
  Index rows = b.machine.l2Bytes / kChainBytesPerElement /
               max(first.sizes[matmul->getColumnLoop()], 1);
  return tileRows(first, *matmul, min(max(rows, 4 * kTileRows), kMaxChainRows));
}

Index getWork(ArrayRef<PlannedStage> stages, unsigned sharedCount) {
  Index work;
  for (const PlannedStage &planned : stages) {
    const Stage &stage = planned.stage;
    Index count = getInnerCount(stage, sharedCount);
    int64_t weight =
        stage.combiner ? int64_t(stage.combiner->getOperations().size()) : 1;
    for (Operation &op : *stage.body)
      weight += isa<math::MathDialect>(op.getDialect()) ? 16 : 1;
    work =
        work + (stage.contraction ? count / 4 + 1 : count * (weight / 4 + 1));
  }
  return work;
}

void forTiles(Emitter &b, ArrayRef<Index> sizes, ArrayRef<Index> tile,
              Index work, function_ref<void(const Box &)> body) {
  Indices counts;
  for (auto [size, length] : llvm::zip_equal(sizes, tile))
    counts.push_back(ceilDiv(size, length));
  Index tileCount = product(counts);
  Index group = getEvenBlock(tileCount, ceilDiv(kTaskWork, max(work, 1)));
  Index tasks = ceilDiv(tileCount, group);

  auto runTask = [&](Index task) {
    Index first = task * group;
    b.loop(Emitter::getExtent(tileCount, group, first), [&](Index number) {
      Box box{delinearize(first + number, counts)};
      for (auto [begin, size, length, count] :
           llvm::zip(box.begin, sizes, tile, counts)) {
        begin = count.is(1) ? 0 : begin * length;
        box.extent.push_back(Emitter::getExtent(size, length, begin));
      }
      body(box);
    });
  };
  if (tasks.is(1))
    return runTask(0);
  auto forall = scf::ForallOp::create(b, ArrayRef(tasks.fold(b)), ValueRange(),
                                      std::nullopt);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(forall.getBody());
  runTask({b, forall.getInductionVar(0)});
}

} // namespace tenon::cpu
