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

static_assert(kTourStep <= kBlockRows);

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
      const Scores scores =
          scoring.scorers[worker].cross(left, {job.centres.table(), ivf_lists}, worker);
      for (Row i = 0; i < queries.size(); ++i) lists.offer(i, scores.line(i), ivf_lists.data());
    }
    for (Row i = 0; i < queries.size(); ++i) visit(queries.begin + i, lists[i]);
  });
}

class GuidedAssignment {
 public:
  GuidedAssignment(const Assignment& job, Scoring& scoring)
      : job_(job),
        scoring_(scoring),
        ivf_lists_(job.centres.size()),
        landmarks_(draw_sample(ivf_lists_ / kIvfListsPerLandmark, ivf_lists_, 0)),
        tours_(landmarks_.size() * ivf_lists_),
        guides_(job.rows.size()) {
    errors_.accumulation = job.accumulation;
  }

  void run(const Assigned& visit) {
    plan_tours();
    assign_among(landmarks_, {job_.table, job_.rows, job_.centres, job_.accumulation, 1}, scoring_,
                 [&](Row i, Span<Candidate> nearest) { guides_[i] = nearest[0]; });
    std::vector<ListId> numbers(ivf_lists_);
    for (std::size_t i = 0; i < landmarks_.size(); ++i)
      numbers[landmarks_[i]] = static_cast<ListId>(i);
    const Groups followers = group(count_up(job_.rows.size()), landmarks_.size(),
                                   [&](Row i) { return numbers[guides_[i].position()]; });

    PerWorker<Lists> scratch(scoring_.workers, scoring_.kernels);
    const std::vector<Party> parties = followers.parties(scoring_.workers);
    for_each_item(scoring_.workers, parties, [&](Party party, Worker worker) {
      Lists& lists = scratch[worker];
      start_lists(lists, {party.members.size(), job_.count});
      follow_tour(party, lists, worker);
      for (Row i = 0; i < party.members.size(); ++i) visit(party.members[i], lists[i]);
    });
  }

 private:
  const Table& centres() const { return job_.centres.table(); }

  /// All the centres, sorted by their score from a pivot.
  Span<Candidate> tour(std::size_t landmark) const {
    return {&tours_[landmark * ivf_lists_], ivf_lists_};
  }

  void plan_tours() {
    const Pieces targets = blocks_of(first_rows(ivf_lists_));
    const Pieces sources(landmarks_.size(), kMaxLanes);
    for_each_item(scoring_.workers, sources, [&](Range some, Worker worker) {
      const Block left = {centres(), Rows(landmarks_).slice(some.begin, some.size())};
      for (std::size_t block = 0; block < targets.size(); ++block) {
        const Range ivf_lists = targets[block];
        const Scores scores =
            scoring_.scorers[worker].cross(left, {centres(), Sequence(ivf_lists)}, worker);
        for (Row i = 0; i < some.size(); ++i) {
          for (Row ivf_list = ivf_lists.begin; ivf_list < ivf_lists.end; ++ivf_list) {
            tour(some.begin + i)[ivf_list] =
                Candidate::make(scores.line(i)[ivf_list - ivf_lists.begin], ivf_list);
          }
        }
      }
      for (Row i = some.begin; i < some.end; ++i) std::sort(tour(i).begin(), tour(i).end());
    });
  }

  /// Scores rows that share a pivot against its sorted centres, `kPivotStep` centres at a time.
  /// Each row drops out as soon as its nearest centre is settled.
  void follow_tour(Party party, Lists& lists, Worker worker) const {
    const Row landmark = party.ivf_list;
    std::vector<Row> going = count_up(party.members.size());
    for (std::size_t first = 0; first < ivf_lists_; first += kTourStep) {
      const Span<Candidate> step = tour(landmark).slice(first, kTourStep);
      const auto settled = [&](Row i) {
        return is_settled(party.members[i], lists[i][0], step[0]);
      };
      if (first > 0) going.erase(std::remove_if(going.begin(), going.end(), settled), going.end());
      if (going.empty()) return;

      Row rows[kBlockRows];
      Row ivf_lists[kTourStep];
      for (Row i = 0; i < going.size(); ++i) rows[i] = job_.rows[party.members[going[i]]];
      for (Row i = 0; i < step.size(); ++i) ivf_lists[i] = step[i].position();
      const Scores scores = scoring_.scorers[worker].cross(
          {job_.table, {rows, going.size()}}, {centres(), {ivf_lists, step.size()}}, worker);
      for (Row i = 0; i < going.size(); ++i) lists.offer(going[i], scores.line(i), ivf_lists);
    }
  }

  /// True if every centre from `next` on in the pivot's order scores above `best` for `job_.rows[i]`.
  bool is_settled(Row i, Candidate best, Candidate next) const {
    const RowNorm row = {job_.table.norms[job_.rows[i]]};
    const RowNorm landmark = {centres().norms[guides_[i].position()]};
    const double detour = errors_.reach(row, guides_[i]) + errors_.reach(row, best);
    return next.score() > errors_.ceiling(landmark, detour);
  }

  const Assignment& job_;
  Scoring& scoring_;
  std::size_t ivf_lists_;
  std::vector<Row> landmarks_;
  ErrorModel errors_;  ///< with no residuals, since only reduced rows matter here
  Buffer<Candidate> tours_;
  Buffer<Candidate> guides_;  ///< each row's nearest pivot
};

}  // namespace

void assign(const Assignment& job, Scoring& scoring, const Assigned& visit) {
  const std::size_t ivf_lists = job.centres.size();
  if (ivf_lists > kUnguidedIvfLists && job.rows.size() >= kGuidedRowsPerIvfList * ivf_lists &&
      job.count <= kTourStep) {
    GuidedAssignment(job, scoring).run(visit);
  } else {
    assign_among(count_up(ivf_lists), job, scoring, visit);
  }
}

}  // namespace warpknn::cpu
