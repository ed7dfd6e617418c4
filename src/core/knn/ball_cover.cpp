#include "core/knn/ball_cover.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>

#include "core/base/loops.h"
#include "core/base/random.h"
#include "core/data/rows.h"
#include "core/data/sparse.h"
#include "core/data/subset.h"
#include "core/metric/error_bounds.h"

namespace warpknn {
namespace {

using Ball = BallCover::Ball;

/// The sample has this many rows for each `CoverJob::least_rows`, and one in `kCentreStep` of them
/// may become the centre of a ball.
constexpr std::size_t kCloseSampled = 16;
constexpr std::size_t kCentreStep = 4;
/// A ball's largest radius and least margin, beside its distance from the data's centre.
constexpr double kLargestRadius = 0.25;
constexpr double kLeastMargin = kLargestRadius / 1024;
/// Nearer than this to the centre of unit rows, the rounding of their maps could cross a margin.
constexpr double kLeastAngle = 1e-7;

/// Distances between mapped rows, in the metric's norm. Rows that are not finite give NaN or an
/// infinity, and so lie in no ball.
class MappedDistance {
 public:
  MappedDistance(const Source& source, Metric metric)
      : metric_(metric), cols_(source.shape().cols) {}

  /// The row's `values` themselves, or else their unit row in `scratch`.
  const double* mapped(const double* values, std::vector<double>& scratch) const {
    if (!is_angular(metric_)) return values;
    scratch.resize(cols_);
    std::transform(values, values + cols_, scratch.begin(), unit_map(values, cols_, metric_));
    return scratch.data();
  }

  /// The distance in units of `unit`, or infinity if it is over `limit`.
  double between(const double* first, const double* second, double unit, double limit) const {
    if (metric_ == Metric::manhattan)
      return sum_up_to(first, second, limit,
                       [by = 1 / unit](double x) { return std::abs(x * by); });
    return std::sqrt(sum_up_to(first, second, limit * limit,
                               [by = 1 / unit](double x) { return (x * by) * (x * by); }));
  }

  /// A row's distance from `centre`, or 0 if that can't serve as a unit.
  double length(const double* row, const std::vector<double>& centre) const {
    double largest = 0;
    for (std::size_t col = 0; col < cols_; ++col)
      largest = std::max(largest, std::abs(row[col] - centre[col]));
    if (largest < (is_angular(metric_) ? kLeastAngle : kLeastExtent)) return 0;
    const double whole = largest * between(row, centre.data(), largest, HUGE_VAL);
    return std::isfinite(whole) ? whole : 0;
  }

  /// Rows are close up to this share of that length. A score's error grows with the columns.
  double closeness() const { return std::min(std::sqrt(static_cast<double>(cols_)), 16.0) / 256; }

 private:
  template <typename Term>
  double sum_up_to(const double* first, const double* second, double limit, Term term) const {
    // Most sums pass the limit within one step, so that the branch is predicted.
    constexpr std::size_t kStep = 8;
    double sum = 0;
    std::size_t col = 0;
    for (; col + kStep <= cols_; col += kStep) {
      std::array<double, kStep> terms;
      for (std::size_t i = 0; i < kStep; ++i) terms[i] = term(first[col + i] - second[col + i]);
      sum += ((terms[0] + terms[2]) + (terms[4] + terms[6])) +
             ((terms[1] + terms[3]) + (terms[5] + terms[7]));
      if (sum > limit) return HUGE_VAL;
    }
    for (; col < cols_; ++col) sum += term(first[col] - second[col]);
    return sum > limit ? HUGE_VAL : sum;
  }

  Metric metric_;
  std::size_t cols_;
};

/// Mapped rows, spread evenly over the source.
class MappedSample {
 public:
  MappedSample(const CoverJob& job, double size) : cols_(job.source.shape().cols) {
    const std::vector<Row> rows =
        draw_sample(static_cast<std::size_t>(size), job.source.shape().rows, 0);
    values_.resize(rows.size() * cols_);
    gather_rows(job.source, rows, values_.data(), job.workers);
    if (!is_angular(job.stats.metric)) return;
    for (double* row = values_.data(); row != values_.data() + values_.size(); row += cols_)
      std::transform(row, row + cols_, row, unit_map(row, cols_, job.stats.metric));
  }

  std::size_t size() const { return values_.size() / cols_; }
  const double* operator[](std::size_t i) const { return &values_[i * cols_]; }

 private:
  std::size_t cols_;
  std::vector<double> values_;
};

/// How many of the ascending `distances` are at most `limit`.
std::size_t count_within(const std::vector<double>& distances, double limit) {
  return std::upper_bound(distances.begin(), distances.end(), limit) - distances.begin();
}

/// Places balls on a sample, each around a row that no earlier one has taken.
class BallPlacer {
 public:
  explicit BallPlacer(const CoverJob& job)
      : job_(job),
        distance_(job.source, job.stats.metric),
        sample_(job, kCloseSampled * static_cast<double>(job.source.shape().rows) / job.least_rows),
        open_(count_up(sample_.size())) {}

  std::vector<Ball> place() {
    std::vector<Ball> balls;
    for (Row row = 0; row < sample_.size(); row += kCentreStep) {
      job_.workers.progress().update(row / static_cast<double>(sample_.size()));
      if (!std::binary_search(open_.begin(), open_.end(), row)) continue;
      if (std::optional<Ball> ball = place_around(sample_[row])) balls.push_back(std::move(*ball));
    }
    // A search costs as much as the mean number of rows that are close to a row.
    if (2 * close_pairs_ < kCloseSampled * sample_.size()) return {};
    return balls;
  }

 private:
  std::optional<Ball> place_around(const double* centre) {
    Ball ball;
    ball.unit = distance_.length(centre, job_.stats.centre);
    if (ball.unit == 0) return std::nullopt;
    const double closeness = distance_.closeness();
    const double reach = Scaling{job_.stats.metric}.mapped_distance(job_.enclosed_distance);
    const double least_margin = std::max(kLeastMargin, 2.5 * reach / ball.unit);
    if (least_margin > closeness) return std::nullopt;
    std::vector<double> distances(open_.size());
    std::vector<double> near;
    for (std::size_t i = 0; i < open_.size(); ++i) {
      distances[i] =
          distance_.between(centre, sample_[open_[i]], ball.unit, kLargestRadius + closeness);
      if (std::isfinite(distances[i])) near.push_back(distances[i]);
    }
    std::sort(near.begin(), near.end());
    const std::size_t close = count_within(near, closeness);
    if (close <= kCloseSampled || suits_tree(near)) return std::nullopt;

    // The neighbours of the centre are nearer than its sampled rows.
    ball.margin = std::clamp(2 * near[kCloseSampled], least_margin, closeness);
    if (!fit_radius(ball, near)) return std::nullopt;
    std::size_t kept = 0;
    for (std::size_t i = 0; i < open_.size(); ++i) {
      if (!(distances[i] <= ball.radius - ball.margin)) open_[kept++] = open_[i];
    }
    close_pairs_ += (open_.size() - kept) * close;
    open_.resize(kept);
    ball.centre.assign(centre, centre + job_.source.shape().cols);
    return ball;
  }

  /// A search of a k-d tree looks at the rows that lie somewhat farther away than the nearest. In a
  /// few dimensions those are few. `near` ascends from the centre itself.
  bool suits_tree(const std::vector<double>& near) const {
    return job_.has_tree && near[kCloseSampled] > 1.5 * near[3];
  }

  /// Finds the largest radius at which the shell, whose rows are searched twice, holds few of them.
  static bool fit_radius(Ball& ball, const std::vector<double>& near) {
    for (ball.radius = kLargestRadius; ball.radius >= 2 * ball.margin; ball.radius *= 0.8) {
      const std::size_t inside = count_within(near, ball.radius - ball.margin);
      if (2 * count_within(near, ball.radius + ball.margin) <= 3 * inside) return true;
    }
    return false;
  }

  const CoverJob& job_;
  MappedDistance distance_;
  MappedSample sample_;
  /// The sampled rows that lie inside no shell so far, ascending.
  std::vector<Row> open_;
  std::size_t close_pairs_ = 0;
};

/// Whether balls can be placed among such rows at all.
bool may_cover(const Source& source, Metric metric, double least_rows) {
  // Sparse rows are measured as dense ones, so they must store one in this many of their values.
  constexpr std::size_t kSparsestShare = 16;
  const Shape shape = source.shape();
  return metric != Metric::hamming && static_cast<double>(shape.rows) >= 2 * least_rows &&
         mean_nonzeros(source).value_or(shape.cols) * kSparsestShare >= shape.cols;
}

}  // namespace

double least_close_rows(std::size_t rows) {
  // Fewer close rows than this are told apart sooner in double.
  constexpr double kLeastCloseRows = 128;
  // The root of the rows keeps the balls about as few as the centres of k-means.
  return std::max(kLeastCloseRows, std::sqrt(static_cast<double>(rows)) / 2);
}

bool may_need_balls(const CoverJob& job) {
  if (!may_cover(job.source, job.stats.metric, job.least_rows)) return false;
  // Rows that only just repay a cover have 64 close pairs in such a sample, on average.
  constexpr std::size_t kLeastPairs = 8;
  const auto rows = static_cast<double>(job.source.shape().rows);
  const MappedSample sample(job, std::sqrt(128 * rows / job.least_rows));
  const MappedDistance distance(job.source, job.stats.metric);
  const double closeness = distance.closeness() / job.times_nearer;
  const auto all_pairs = static_cast<double>(sample.size() * sample.size());
  const auto needed = std::max(kLeastPairs, static_cast<std::size_t>(job.least_share * all_pairs));
  std::size_t pairs = 0;
  for (std::size_t i = 0; i < sample.size() && pairs < needed; ++i) {
    const double unit = distance.length(sample[i], job.stats.centre);
    for (std::size_t j = 0; unit > 0 && j < sample.size(); ++j) {
      const double apart = distance.between(sample[i], sample[j], unit, closeness);
      if (apart > 0 && apart <= closeness) ++pairs;
    }
  }
  return pairs >= needed;
}

BallCover::BallCover(const CoverJob& job)
    : source_(job.source), metric_(job.stats.metric), balls_(BallPlacer(job).place()) {
  for (const Ball& ball : balls_) least_margin_ = std::min(least_margin_, ball.margin * ball.unit);
}

BallCover::Division BallCover::divide(Workers& workers) const {
  const MappedDistance distance(source_, metric_);
  const auto rest = static_cast<Row>(balls_.size());
  Division division{std::vector<std::vector<Row>>(parts()),
                    std::vector<Row>(source_.shape().rows, rest)};
  std::mutex mutex;
  const auto lend = [&](Row row, Row part) {
    const std::lock_guard<std::mutex> lock(mutex);
    division.members[part].push_back(row);
  };
  for_each_row(source_, workers, [&](Row row, const double* values) {
    std::vector<double> scratch;
    const double* const mapped = distance.mapped(values, scratch);
    Row& owner = division.owners[row];
    for (Row part = 0; part < rest; ++part) {
      const Ball& ball = balls_[part];
      const double outer = ball.radius + ball.margin;
      const double apart = distance.between(mapped, ball.centre.data(), ball.unit, outer);
      if (!std::isfinite(apart)) continue;
      if (owner == rest && apart <= ball.radius) {
        owner = part;
      } else {
        lend(row, part);
      }
      if (apart <= ball.radius - ball.margin) return;
    }
    if (owner != rest) lend(row, rest);
  });

  std::vector<std::ptrdiff_t> borrowed;
  for (const std::vector<Row>& rows : division.members)
    borrowed.push_back(rows.end() - rows.begin());
  for_each_in_turn(division.owners.size(), workers.progress(),
                   [&](Row row) { division.members[division.owners[row]].push_back(row); });
  workers.for_each(parts(), [&](std::size_t part, unsigned /*worker*/) {
    std::vector<Row>& rows = division.members[part];
    std::sort(rows.begin(), rows.begin() + borrowed[part]);
    std::inplace_merge(rows.begin(), rows.begin() + borrowed[part], rows.end());
  });
  return division;
}

bool BallCover::Division::divides() const {
  return std::all_of(members.begin(), members.end(),
                     [&](const std::vector<Row>& rows) { return rows.size() < owners.size(); });
}

std::vector<Row> BallCover::owners(const Source& queries, Workers& workers) const {
  const MappedDistance distance(source_, metric_);
  std::vector<Row> owners(queries.shape().rows);
  for_each_row(queries, workers, [&](Row query, const double* values) {
    std::vector<double> scratch;
    const double* const mapped = distance.mapped(values, scratch);
    const auto holds = [&](const Ball& ball) {
      return distance.between(mapped, ball.centre.data(), ball.unit, ball.radius) <= ball.radius;
    };
    owners[query] = std::find_if(balls_.begin(), balls_.end(), holds) - balls_.begin();
  });
  return owners;
}

bool BallCover::always_encloses(double distance) const {
  // The slack of `encloses` is far less than half of a margin.
  return 2 * Scaling{metric_}.mapped_distance(distance) < least_margin_;
}

std::vector<Row> BallCover::strays(const Source& queries, const std::vector<Row>& owners,
                                   const double* distances, Workers& workers) const {
  std::vector<Row> doubtful;
  for_each_in_turn(owners.size(), workers.progress(), [&](Row query) {
    if (!always_encloses(distances[query])) doubtful.push_back(query);
  });
  if (doubtful.empty()) return {};

  workers.progress().enter("pruning cells");
  const RowSubset subset(queries, std::move(doubtful));
  const std::vector<Row>& numbers = subset.rows();
  std::vector<std::uint8_t> is_enclosed(numbers.size());
  for_each_row(subset, workers, [&](Row i, const double* values) {
    is_enclosed[i] = encloses(owners[numbers[i]], values, distances[numbers[i]]) ? 1 : 0;
  });
  std::vector<Row> strays;
  for_each_in_turn(numbers.size(), workers.progress(), [&](Row i) {
    if (is_enclosed[i] == 0) strays.push_back(numbers[i]);
  });
  return strays;
}

bool BallCover::encloses(Row owner, const double* values, double distance) const {
  const MappedDistance measure(source_, metric_);
  std::vector<double> scratch;
  const double* const mapped = measure.mapped(values, scratch);
  const double reach = Scaling{metric_}.mapped_distance(distance);
  // A part lacks only the rows that are inside an earlier shell, or outside its own.
  for (Row part = 0; part < owner; ++part) {
    const Ball& ball = balls_[part];
    const double least = (ball.radius - ball.margin + reach / ball.unit) * ErrorModel::kSlack;
    // Beyond this, a square could overflow and pass for a distance over the limit.
    constexpr double kGreatestUnits = 1e150;
    if (least > kGreatestUnits ||
        std::isfinite(measure.between(mapped, ball.centre.data(), ball.unit, least))) {
      return false;
    }
  }
  if (owner == balls_.size()) return true;
  const Ball& ball = balls_[owner];
  const double most = (ball.radius + ball.margin) / ErrorModel::kSlack - reach / ball.unit;
  return most > 0 && std::isfinite(measure.between(mapped, ball.centre.data(), ball.unit, most));
}

}  // namespace warpknn
