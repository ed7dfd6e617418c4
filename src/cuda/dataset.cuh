// A source's rows on the device.
#pragma once

#include <type_traits>
#include <variant>

#include "core/backend.h"
#include "cuda/runtime/buffer.cuh"
#include "cuda/views.cuh"

namespace warpknn::cuda {

/// Owns FilterRows. Only the last bias is initialised.
class FilterBuffer {
 public:
  FilterBuffer() = default;
  FilterBuffer(Context& context, Shape shape);

  const FilterRows& view() const { return view_; }

 private:
  Buffer<__half> values_;
  Buffer<float> bias_;
  FilterRows view_{};
};

struct Dataset {
  Shape shape;
  Frame frame;
  ErrorModel error;

  /// In the source's order.
  std::variant<Buffer<float>, Buffer<double>> stored;
  Buffer<RowMap> maps;

  /// In order of position.
  FilterBuffer filter;
  Buffer<RowNorm> norms;
  Buffer<Row> source_rows;

  /// Calls `visit` with the StoredRows of whichever type they have.
  template <typename Visit>
  void with_stored(Visit visit) const {
    std::visit(
        [&](const auto& values) {
          using Value = std::remove_pointer_t<decltype(values.data())>;
          visit(StoredRows<Value>{values.data(), maps.data(),
                                  static_cast<std::uint32_t>(shape.cols)});
        },
        stored);
  }
};

/// Positions start as the source's rows.
Dataset load_dataset(Context& context, const GraphJob& job);

/// Moves the rows so that position i holds what was at position `order[i]`.
void reorder(Context& context, Dataset& data, const Row* order);

/// 0, 1, ..., count - 1.
Buffer<Row> count_up(Context& context, std::size_t count);

/// `ErrorModel::accumulation` of the tensor cores. They cut each product, and the running sum, to
/// at least 23 bits below the largest of them, and a score doubles that error.
inline double tensor_accumulation(std::size_t cols) {
  return static_cast<double>(round_up(cols, 16) + 16) * 0x1p-22;
}

}  // namespace warpknn::cuda
