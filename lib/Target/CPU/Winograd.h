#ifndef TENON_LIB_TARGET_CPU_WINOGRAD_H
#define TENON_LIB_TARGET_CPU_WINOGRAD_H

#include "Emitter.h"

#include "tenon/Codegen/Stage.h"

namespace tenon::cpu {

/// The schedule of an f32 convolution with a frozen 3x3 filter and stride 1, by
/// Winograd's F(2x2, 3x3). A patch of 2x2 results takes 16 multiplications for
/// each channel, where the direct form takes 36.
///
/// The filter and each 4x4 window of the image are transformed, the 16 places
/// of the window each have a matmul over the channels, and the 16 products are
/// transformed back. That would spread a NaN and turn an infinity into one, so
/// a tile with a result that is not finite is computed again in the direct
/// form.
class Winograd {
public:
  /// The parallel loops must end with the rows, the columns and the features.
  static std::optional<Winograd> match(const Emitter &b, const Stage &stage);

  /// The tile size of each parallel loop.
  Indices chooseTile(const Stage &stage) const;

  // These are as in `Contraction`.
  unsigned getColumnLoop() const { return features; }
  mlir::Type getPackedType() const { return element; }
  const View &getRhs(const Stage &stage) const { return stage.inputs[filter]; }
  Index getPackedCount(const Stage &stage) const;
  void emitPacking(Emitter &b, const Stage &stage, mlir::Value buffer) const;
  void usePacked(Stage &stage, mlir::Value buffer) const;
  void emit(Emitter &b, const Stage &stage) const;

private:
  /// Scratch memory with a matrix for each of the 16 places, whose rows are the
  /// patches.
  struct Matrices {
    mlir::Value buffer;
    Index rowLength, placeStride;

    Matrices(Emitter &b, mlir::Type element, Index rows, Index rowLength);
    Index locate(Index place, Index row, Index column) const {
      return place * placeStride + row * rowLength + column;
    }
  };

  Winograd() = default;

  View getPackedView(const Stage &stage, mlir::Value buffer) const;
  Indices countPatches(const Stage &tile) const;
  void transformImage(Emitter &b, const Stage &tile,
                      const Matrices &windows) const;
  void multiply(Emitter &b, const Stage &tile, const Matrices &windows,
                const Matrices &products) const;
  /// Returns whether all the results are finite.
  mlir::Value transformBack(Emitter &b, const Stage &tile,
                            const Matrices &products) const;

  /// Two inputs, and three loops.
  unsigned image = 0, filter = 0, rows = 0, columns = 0, features = 0;
  int64_t channels = 0, panelWidth = 0;
  /// Of the filter: along its rows, its columns and its channels.
  std::array<int64_t, 3> filterStrides{};
  mlir::Type element;
};

} // namespace tenon::cpu

#endif // TENON_LIB_TARGET_CPU_WINOGRAD_H
