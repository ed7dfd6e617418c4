#include "core/data/reordered.h"

#include <algorithm>
#include <utility>

namespace warpknn {

Reordered::Reordered(std::unique_ptr<Source> source, const int* columns)
    : source_(std::move(source)), columns_(columns) {
  if (!source_->is_sparse()) return;
  positions_.resize(source_->shape().cols);
  for (std::uint32_t i = 0; i < positions_.size(); ++i) positions_[column(i)] = i;
}

const double* Reordered::read(Run run, double* scratch) const {
  if (layout() == Layout::by_column) {
    return source_->read({column(run.line), run.first, run.count}, scratch);
  }
  if (run.count == 1) return source_->read({run.line, column(run.first), 1}, scratch);
  std::vector<double> whole(shape().cols);
  const double* values = source_->row(run.line, whole.data());
  for (std::size_t i = 0; i < run.count; ++i) scratch[i] = values[column(run.first + i)];
  return scratch;
}

std::size_t Reordered::most_nonzeros(std::size_t line) const {
  return source_->most_nonzeros(layout() == Layout::by_column ? column(line) : line);
}

void Reordered::nonzeros(Run run, std::vector<Nonzero>& out) const {
  if (layout() == Layout::by_column) {
    return source_->nonzeros({column(run.line), run.first, run.count}, out);
  }
  source_->nonzeros({run.line, 0, shape().cols}, out);
  for (Nonzero& one : out) one.place = positions_[one.place];
  const auto outside = [&](const Nonzero& one) { return one.place - run.first >= run.count; };
  out.erase(std::remove_if(out.begin(), out.end(), outside), out.end());
  std::sort(out.begin(), out.end(),
            [](const Nonzero& a, const Nonzero& b) { return a.place < b.place; });
}

}  // namespace warpknn
