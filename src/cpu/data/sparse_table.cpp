#include "cpu/data/sparse_table.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <numeric>

#include "core/base/loops.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {
namespace {

/// A rough distance is a difference of large sums. If it is below this share of them, cancellation
/// has lost too many digits, and it is computed again in full.
constexpr double kLeastRoughShare = 1e-4;

Slab whole_rows(const Table& table, Rows rows) {
  return {table, rows, {0, static_cast<std::uint32_t>(table.cols)}};
}

ValueType narrowest_type(const Source& source, Workers& workers) {
  const auto is_float = [](double value) { return static_cast<float>(value) == value; };
  std::atomic<bool> holds{true};
  for_each_index(source.shape().rows, workers, [&](std::size_t row) {
    const RowView view = source.row_view(row);
    if (view.doubles != nullptr && holds &&
        !std::all_of(view.doubles, view.doubles + view.count, is_float)) {
      holds = false;
    }
  });
  return holds ? ValueType::float32 : ValueType::float64;
}

/// The first entry at or after `place` in each of some rows. They are searched in step, so that
/// their cache misses overlap.
std::array<std::size_t, kMaxLanes> seek_all(Span<const RowView> rows, std::size_t place) {
  std::array<std::size_t, kMaxLanes> firsts{};
  std::array<std::size_t, kMaxLanes> counts;
  std::size_t most = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    counts[i] = rows[i].count;
    most = std::max(most, counts[i]);
  }
  for (; place > 0 && most > 0; most /= 2) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (counts[i] == 0) continue;
      const std::size_t half = counts[i] / 2;
      const std::size_t before = rows[i].places[firsts[i] + half] < place ? 1 : 0;
      firsts[i] += before * (counts[i] - half);
      counts[i] = half;
    }
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].floats != nullptr) __builtin_prefetch(rows[i].floats + firsts[i]);
    if (rows[i].doubles != nullptr) __builtin_prefetch(rows[i].doubles + firsts[i]);
  }
  return firsts;
}

/// Calls `visit(col, x - y)` for each column that either row stores, in order.
template <class Visit>
void for_each_difference(const std::vector<Nonzero>& x, const std::vector<Nonzero>& y,
                         Visit visit) {
  constexpr std::uint32_t kEnd = ~std::uint32_t{0};
  for (std::size_t i = 0, j = 0; i < x.size() || j < y.size();) {
    const Nonzero left = i < x.size() ? x[i] : Nonzero{kEnd, 0};
    const Nonzero right = j < y.size() ? y[j] : Nonzero{kEnd, 0};
    const std::uint32_t col = std::min(left.place, right.place);
    visit(col, (left.place == col ? left.value : 0) - (right.place == col ? right.value : 0));
    i += left.place == col ? 1 : 0;
    j += right.place == col ? 1 : 0;
  }
}

}  // namespace

SparseTable::SparseTable(const Source& source, const std::vector<Row>& order,
                         const Kernels& kernels, Workers& workers)
    : rows_(source.is_sparse() && source.has_row_views() ? source
                                                         : copy_.emplace(source, workers).rows()),
      order_(order),
      kernels_(kernels),
      type_(narrowest_type(rows_, workers)) {}

DataStatistics SparseTable::statistics(const std::vector<double>& centre,
                                       Progress& progress) const {
  DataStatistics statistics;
  std::vector<Row> stored(centre.size());
  for_each_in_turn(order_.size(), progress, [&](std::size_t number) {
    const RowView view = rows_.row_view(number);
    for (std::size_t entry = 0; entry < view.count; ++entry) {
      const double value = view.value(entry);
      const std::size_t col = view.places[entry];
      ++stored[col];
      statistics.largest =
          std::max(statistics.largest, std::isnan(value) ? HUGE_VAL : std::abs(value));
      statistics.spread = std::max(statistics.spread, std::abs(value - centre[col]));
    }
  });
  for (std::size_t col = 0; col < centre.size(); ++col) {
    if (stored[col] < order_.size())
      statistics.spread = std::max(statistics.spread, std::abs(centre[col]));
  }
  return statistics;
}

template <class T, class Visit>
void SparseTable::write_out(const Slab& slab, std::size_t step, Visit visit) const {
  const std::size_t cols = slab.cols.size();
  std::vector<T> values(std::min(step, slab.rows.size()) * cols + kMaxLanes);
  std::array<RowMap, kMaxLanes> maps;
  std::array<Row, kMaxLanes> numbers;
  std::iota(numbers.begin(), numbers.end(), Row{0});

  Table dense = slab.table;
  dense.sparse = nullptr;
  dense.cols = cols;
  dense.maps = maps.data();
  if constexpr (std::is_same_v<T, float>) {
    dense.floats = values.data();
  } else {
    dense.doubles = values.data();
  }
  if (dense.float_reduction.centre != nullptr) dense.float_reduction.centre += slab.cols.begin;
  if (dense.double_reduction.centre != nullptr) dense.double_reduction.centre += slab.cols.begin;

  for (std::size_t first = 0; first < slab.rows.size(); first += step) {
    const Rows rows = slab.rows.slice(first, step);
    std::array<RowView, kMaxLanes> views;
    for (std::size_t i = 0; i < rows.size(); ++i) views[i] = row(rows[i]);
    const auto firsts = seek_all({views.data(), rows.size()}, slab.cols.begin);
    if (first > 0) std::fill(values.begin(), values.end(), T{0});
    for (std::size_t i = 0; i < rows.size(); ++i) {
      maps[i] = slab.table.map(rows[i]);
      const RowView& view = views[i];
      for (std::size_t entry = firsts[i]; entry < view.count && view.places[entry] < slab.cols.end;
           ++entry) {
        values[i * cols + view.places[entry] - slab.cols.begin] = static_cast<T>(view.value(entry));
      }
    }
    visit(dense, Rows(numbers.data(), rows.size()), first);
  }
}

/// Calls `visit(dense, rows, first)` for each `step` <= kMaxLanes rows of the slab. The table
/// `dense` holds only those, from number `first` on, and only the slab's columns.
template <class Visit>
void SparseTable::in_groups(const Slab& slab, std::size_t step, Visit visit) const {
  if (type_ == ValueType::float32) return write_out<float>(slab, step, visit);
  write_out<double>(slab, step, visit);
}

double SparseTable::squared_norm(const Table& table, Row number) const {
  double squared = 0;
  in_groups(whole_rows(table, {&number, 1}), 1, [&](const Table& dense, Rows, std::size_t) {
    squared = kernels_.squared_norm(dense, 0);
  });
  return squared;
}

void SparseTable::add_rows(const Table& table, Rows rows, float* sums) const {
  in_groups(whole_rows(table, rows), 1, [&](const Table& dense, Rows some, std::size_t) {
    kernels_.add_rows(dense, some, sums);
  });
}

void SparseTable::pack(const Slab& slab, float* out) const {
  const std::size_t depth = round_up(slab.cols.size(), kernels_.lanes);
  in_groups(slab, kMaxLanes, [&](const Table& dense, Rows some, std::size_t first) {
    kernels_.pack(whole_rows(dense, some), out + first * depth);
  });
}

void SparseTable::map_row(const Table& table, Row number, double* out) const {
  in_groups(whole_rows(table, {&number, 1}), 1,
            [&](const Table& dense, Rows, std::size_t) { kernels_.map_row(dense, 0, out); });
}

void SparseTable::distances(const Table& table, const double* mapped, Rows rows,
                            double* out) const {
  in_groups(whole_rows(table, rows), kDistanceRows,
            [&](const Table& dense, Rows some, std::size_t first) {
              kernels_.distances(dense, mapped, some, out + first);
            });
}

void SparseTable::map_nonzeros(const Table& table, Row number, std::vector<Nonzero>& out) const {
  const RowView view = row(number);
  const RowMap map = table.map(number);
  out.resize(view.count);
  for (std::size_t entry = 0; entry < view.count; ++entry)
    out[entry] = {view.places[entry], map(view.value(entry))};
}

// The kernel sums each lane of its vectors apart, and then adds the columns that fill no vector. A
// zero changes none of those sums. So it is given a short row of the differences, in which each
// keeps its lane and its order within that lane.
void SparseTable::merged_distances(const Table& table, const std::vector<Nonzero>& query, Rows rows,
                                   double* out) const {
  const std::size_t lanes = kernels_.lanes / 2;
  const std::size_t rest = table.cols % lanes;
  std::vector<Nonzero> mapped;
  std::vector<double> packed;
  std::vector<double> zeros;
  Table differences;
  differences.norm = table.norm;
  for (const Row number : rows) {
    map_nonzeros(table, number, mapped);
    zeros.resize(std::max(zeros.size(), (query.size() + mapped.size() + 1) * lanes));
    packed.resize(zeros.size());
    std::array<std::size_t, kMaxLanes> depths{};
    std::array<double, kMaxLanes> last{};
    for_each_difference(mapped, query, [&](std::size_t col, double difference) {
      const std::size_t lane = col & (lanes - 1);
      (col + rest < table.cols ? packed[depths[lane]++ * lanes + lane] : last[lane]) = difference;
    });
    const std::size_t whole = *std::max_element(depths.begin(), depths.end()) * lanes;
    std::copy_n(last.begin(), rest, &packed[whole]);
    differences.doubles = packed.data();
    differences.cols = whole + rest;
    const Row first = 0;
    kernels_.distances(differences, zeros.data(), {&first, 1}, out++);
    std::fill_n(packed.begin(), differences.cols, 0.0);
  }
}

void SparseTable::rough_distances(const Table& table, const double* mapped, Rows rows,
                                  double* out) const {
  const double sum = std::reduce(mapped, mapped + table.cols);
  const double squares = std::transform_reduce(mapped, mapped + table.cols, mapped, 0.0);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    // Start from the distance to a row of zeros, and correct it at each stored value.
    const RowMap map = table.map(rows[i]);
    const double zero = map(0);
    const double lengths = squares + static_cast<double>(table.cols) * zero * zero;
    double correction = 0;
    const RowView view = row(rows[i]);
    for (std::size_t entry = 0; entry < view.count; ++entry) {
      const double value = map(view.value(entry));
      correction += (value - zero) * (value + zero - 2 * mapped[view.places[entry]]);
    }
    out[i] = lengths - 2 * zero * sum + correction;
    if (!(out[i] > kLeastRoughShare * lengths)) distances(table, mapped, rows.slice(i, 1), out + i);
  }
}

}  // namespace warpknn::cpu
