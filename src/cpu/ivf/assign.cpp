// With many centres, most are skipped by the triangle inequality. A small sample of the centres
// serve as *pivots*. A row x first finds its nearest pivot g, and is then scored against the
// centres in order of their distance from g. If a is the best so far, it can stop before any b with
// |g - b| > |x - g| + |x - a|, for then |x - b| > |x - a|.
#include "cpu/ivf/assign.h"

#include <algorithm>
#include <vector>

#include "core/base/loops.h"
#include "core/knn/recall.h"
#include "core/metric/error_bounds.h"
#include "cpu/base/groups.h"
#include "cpu/knn/lists.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {
namespace {

static_assert(kPivotStep <= kBlockRows);

void start_lists(Lists& lists, Shape shape) {
  lists.reshape(shape);
  for (std::size_t i = 0; i < shape.rows; ++i) lists.clear(i);
}

/// As `assign`, but scores every one of `centres` and no other.
void assign_among(Rows centres, const Assignment& job, Scoring& scoring, const Assigned& visit) {
  PerWorker<Lists> scratch(scoring.workers, scoring.kernels);
  const Pieces targets = blocks_of(first_rows(centres.size()));
  const Pieces blocks =
      blocks_of(first_rows(job.rows.size()), fair_block(job.rows.size(), scoring.workers));
  for_each_item(scoring.workers, blocks, [&](Range queries, Worker worker) {
    const Block left = {job.table, job.rows.slice(queries.begin, queries.size())};
    Lists& lists = scratch[worker];
    start_lists(lists, {queries.size(), job.count});
    for (std::size_t block = 0; block < targets.size(); ++block) {
      const Rows ivf_lists = centres.slice(targets[block].begin, targets[block].size());
      const Scores scores = scoring.scorers[worker].cross(left, {job.centres, ivf_lists}, worker);
      for (Row i = 0; i < queries.size(); ++i) lists.offer(i, scores.line(i), ivf_lists.data());
    }
    visit(Sequence(queries), lists);
  });
}

class PivotAssignment {
 public:
  PivotAssignment(const Assignment& job, Scoring& scoring)
      : job_(job),
        scoring_(scoring),
        ivf_lists_(job.ivf_lists),
        pivots_(draw_sample(ivf_lists_ / kListsPerPivot, ivf_lists_, 0)),
        sorted_centres_(pivots_.size() * ivf_lists_),
        nearest_pivots_(job.rows.size()) {
    errors_.accumulation = job.accumulation;
  }

  void run(const Assigned& visit) {
    sort_centres();
    assign_among(pivots_, {job_.table, job_.rows, job_.centres, ivf_lists_, job_.accumulation, 1},
                 scoring_, [&](Rows some, const Lists& nearest) {
                   for (Row i = 0; i < some.size(); ++i) nearest_pivots_[some[i]] = nearest[i][0];
                 });
    std::vector<ListId> numbers(ivf_lists_);
    for (std::size_t i = 0; i < pivots_.size(); ++i) numbers[pivots_[i]] = static_cast<ListId>(i);
    const Groups by_pivot = group(count_up(job_.rows.size()), pivots_.size(),
                                  [&](Row i) { return numbers[nearest_pivots_[i].position()]; });

    PerWorker<Lists> scratch(scoring_.workers, scoring_.kernels);
    const std::vector<Chunk> chunks = by_pivot.chunks(scoring_.workers);
    for_each_item(scoring_.workers, chunks, [&](Chunk chunk, Worker worker) {
      Lists& lists = scratch[worker];
      start_lists(lists, {chunk.members.size(), job_.count});
      scan_centres(chunk, lists, worker);
      visit(chunk.members, lists);
    });
  }

 private:
  /// One of a chunk's rows.
  struct Member {
    Row row;
    float norm;
    Candidate pivot;
  };

  const Table& centres() const { return job_.centres; }

  /// All the centres, sorted by their score from a pivot.
  Span<Candidate> sorted_centres(std::size_t pivot) const {
    return {&sorted_centres_[pivot * ivf_lists_], ivf_lists_};
  }

  void sort_centres() {
    const Pieces targets = blocks_of(first_rows(ivf_lists_));
    const Pieces sources(pivots_.size(), kMaxLanes);
    for_each_item(scoring_.workers, sources, [&](Range some, Worker worker) {
      const Block left = {centres(), Rows(pivots_).slice(some.begin, some.size())};
      for (std::size_t block = 0; block < targets.size(); ++block) {
        const Range ivf_lists = targets[block];
        const Scores scores =
            scoring_.scorers[worker].cross(left, {centres(), Sequence(ivf_lists)}, worker);
        for (Row i = 0; i < some.size(); ++i) {
          for (Row ivf_list = ivf_lists.begin; ivf_list < ivf_lists.end; ++ivf_list) {
            sorted_centres(some.begin + i)[ivf_list] =
                Candidate::make(scores.line(i)[ivf_list - ivf_lists.begin], ivf_list);
          }
        }
      }
      for (Row i = some.begin; i < some.end; ++i)
        std::sort(sorted_centres(i).begin(), sorted_centres(i).end());
    });
  }

  /// Scores rows that share a pivot against its sorted centres, `kPivotStep` centres at a time.
  /// Each row drops out as soon as its nearest centre is settled.
  void scan_centres(Chunk chunk, Lists& lists, Worker worker) const {
    const Row pivot = chunk.ivf_list;
    // The rows lie far apart. In a loop of their own, the cache misses overlap.
    Member members[kBlockRows];
    for (Row i = 0; i < chunk.members.size(); ++i) {
      const Row row = job_.rows[chunk.members[i]];
      members[i] = {row, job_.table.norms[row], nearest_pivots_[chunk.members[i]]};
    }
    std::vector<Row> active = count_up(chunk.members.size());
    for (std::size_t first = 0; first < ivf_lists_; first += kPivotStep) {
      const Span<Candidate> step = sorted_centres(pivot).slice(first, kPivotStep);
      const auto settled = [&](Row i) { return is_settled(members[i], lists[i][0], step[0]); };
      if (first > 0)
        active.erase(std::remove_if(active.begin(), active.end(), settled), active.end());
      if (active.empty()) return;

      Row rows[kBlockRows];
      Row ivf_lists[kPivotStep];
      for (Row i = 0; i < active.size(); ++i) rows[i] = members[active[i]].row;
      for (Row i = 0; i < step.size(); ++i) ivf_lists[i] = step[i].position();
      const Scores scores = scoring_.scorers[worker].cross(
          {job_.table, {rows, active.size()}}, {centres(), {ivf_lists, step.size()}}, worker);
      for (Row i = 0; i < active.size(); ++i) lists.offer(active[i], scores.line(i), ivf_lists);
    }
  }

  /// True if every centre from `next` on in the pivot's order scores above `best` for `member`.
  bool is_settled(Member member, Candidate best, Candidate next) const {
    const RowNorm row = {member.norm};
    const RowNorm pivot = {centres().norms[member.pivot.position()]};
    const double bound = errors_.reach(row, member.pivot) + errors_.reach(row, best);
    return next.score() > errors_.ceiling(pivot, bound);
  }

  const Assignment& job_;
  Scoring& scoring_;
  std::size_t ivf_lists_;
  std::vector<Row> pivots_;
  ErrorModel errors_;  ///< with no residuals, since only reduced rows matter here
  Buffer<Candidate> sorted_centres_;
  Buffer<Candidate> nearest_pivots_;  ///< each row's nearest pivot
};

}  // namespace

void assign(const Assignment& job, Scoring& scoring, const Assigned& visit) {
  const std::size_t ivf_lists = job.ivf_lists;
  if (ivf_lists > kMostListsWithoutPivots && job.rows.size() >= kPivotRowsPerList * ivf_lists &&
      job.count <= kPivotStep) {
    PivotAssignment(job, scoring).run(visit);
  } else {
    assign_among(count_up(ivf_lists), job, scoring, visit);
  }
}

}  // namespace warpknn::cpu
