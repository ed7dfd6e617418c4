// The report of a graph or a search whose queries were answered part by part.
#pragma once

#include <algorithm>
#include <cstddef>

#include "core/knn/recall.h"

namespace warpknn {

/// `Report` is GraphReport or SearchReport. The recall of the whole is the mean of the parts', by
/// their queries. Its settings are those of the last part that was searched approximately.
template <typename Report>
class ReportOfParts {
 public:
  explicit ReportOfParts(std::size_t queries) : queries_(queries) {}

  /// `kept` queries have their answers from this part.
  void add(const Report& part, std::size_t kept) {
    if (!is_exact(part)) approximate_ = part;
    missed_ += static_cast<double>(kept) * (1 - part.recall);
    exact_rows_ += is_exact(part) ? kept : std::min(part.exact_rows, kept);
    streamed_ |= part.streamed;
  }

  Report whole() const {
    Report whole = approximate_;
    whole.recall =
        missed_ > 0 ? std::min(1 - missed_ / static_cast<double>(queries_), kBestSampledRecall) : 1;
    whole.exact_rows = is_exact(whole) ? 0 : exact_rows_;
    whole.streamed = streamed_;
    return whole;
  }

 private:
  static bool is_exact(const Report& report) {
    return report.method == decltype(Report::method)::exact;
  }

  std::size_t queries_;
  Report approximate_;
  double missed_ = 0;
  std::size_t exact_rows_ = 0;
  bool streamed_ = false;
};

}  // namespace warpknn
