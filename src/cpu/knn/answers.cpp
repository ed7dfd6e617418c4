#include "cpu/knn/answers.h"

#include <algorithm>

#include "cpu/base/parallel.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {

void Answers::write(Row row, const Neighbour* sorted) const {
  for (std::size_t i = 0; i < others(); ++i) output_.set(entry(row, i), sorted[i]);
}

void Answers::write_none(Row row) const {
  for (std::size_t i = 0; i < others(); ++i) output_.set(entry(row, i), Neighbour::none());
}

void Answers::prefetch(Row row) const {
  for (std::size_t i = 0; i < std::min(others(), kPrefetchedEntries); ++i) {
    warpknn::prefetch(output_.idx + entry(row, i), 1);
    warpknn::prefetch(output_.dist + entry(row, i), 1);
  }
}

void Answers::write_self(Workers& workers) const {
  if (!output_.self) return;
  for_each_row(workers, {rows_, rows_per_item(1)}, [&](Row row, Worker) {
    output_.set(row, {0, row});
  });
}

}  // namespace warpknn::cpu
