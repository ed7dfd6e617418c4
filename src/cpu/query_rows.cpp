#include "cpu/query_rows.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "cpu/parallel.h"

namespace warpknn::cpu {

QueryRows::QueryRows(const Queries& queries, const Dataset& targets, Workers& workers)
    : targets_(targets),
      order_(queries.shape().rows),
      mapped_(rows() * targets.cols()),
      filtered_(queries.shape()),
      norms_(rows()) {
  std::iota(order_.begin(), order_.end(), Row{0});
  for_each_item(workers, Pieces(rows(), rows_per_item(targets.cols())), [&](Range some, Worker) {
    queries.read(some, &mapped_[some.begin * targets.cols()]);
    for (Row row = some.begin; row < some.end; ++row) filter(row);
  });
}

const double* QueryRows::mapped(Row position, Buffer<double>& /*scratch*/) const {
  return &mapped_[order_[position] * targets_.cols()];
}

void QueryRows::reorder(std::vector<Row> order, Workers& workers) {
  order_ = std::move(order);
  for_each_row(workers, Pieces(rows(), rows_per_item(targets_.cols())),
               [&](Row position, Worker) { filter(position); });
}

void QueryRows::filter(Row position) {
  const double* const mapped = &mapped_[order_[position] * targets_.cols()];
  const float largest =
      targets_.kernels().filter_query(targets_.filter(), mapped, filtered_[position]);
  norms_[position] = targets_.rounded_norm(filtered_.measure(position));
  if (largest >= kGreatestFiltered) norms_[position].residual = HUGE_VALF;
}

}  // namespace warpknn::cpu
