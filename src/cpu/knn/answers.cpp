#include "cpu/knn/answers.h"

#include <algorithm>

#include "cpu/base/parallel.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {

void Answers::keep_together() {
  if (others() <= kMostBandedNeighbours) banded_rows_ = rows_ - rows_ % kBandRows;
}

void Answers::write(Row row, const Neighbour* sorted) const {
  for (std::size_t i = 0; i < others(); ++i) output_.set(entry(row, i), sorted[i]);
}

void Answers::write_none(Row row) const {
  for (std::size_t i = 0; i < others(); ++i) output_.set(entry(row, i), Neighbour::none());
}

template <class T>
void Answers::transpose_bands(T* values, Workers& workers) const {
  const std::size_t width = others();
  PerWorker<Buffer<T>> scratch(workers);
  const Pieces bands(banded_rows_ / kBandRows, rows_per_item(kBandRows * width));
  for_each_row(workers, bands, [&](Row band, Worker worker) {
    T* const answers = scratch[worker].reserve(kBandRows * width);
    for (std::size_t rank = 0; rank < width; ++rank)
      std::copy_n(values + final_entry(band * kBandRows, rank), kBandRows,
                  answers + rank * kBandRows);
    for (std::size_t rank = 0; rank < width; ++rank) {
      T* const stretch = values + final_entry(band * kBandRows, rank);
      for (std::size_t i = 0; i < kBandRows; ++i) stretch[i] = answers[i * width + rank];
    }
  });
}

void Answers::finish(Workers& workers) {
  if (banded_rows_ > 0) {
    transpose_bands(output_.idx, workers);
    transpose_bands(output_.dist, workers);
    banded_rows_ = 0;
  }
  if (!output_.self) return;
  for_each_row(workers, {rows_, rows_per_item(1)}, [&](Row row, Worker) {
    output_.set(row, {0, row});
  });
}

}  // namespace warpknn::cpu
