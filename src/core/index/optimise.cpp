#include "core/index/optimise.h"

#include <algorithm>
#include <cstdint>

#include "core/base/buffer.h"
#include "core/base/loops.h"

namespace warpknn {
namespace {

constexpr std::size_t kPrunedRows = 128;

/// One thread's scratch for pruning.
class Pruner {
 public:
  void prune(Graph graph, Row row, const std::function<Ranking(Row)>& ranking_of) {
    const Ranking own = ranking_of(row);
    places_.resize(graph.rows);
    keys_.assign(own.count + 1, 0);
    for (std::size_t i = 0; i < own.count; ++i) places_[own.rows[i]] = i + 1;
    for (std::size_t i = 0; i < own.count; ++i) {
      if (own.rows[i] != row) count_detours(ranking_of(own.rows[i]), i + 1);
    }
    std::size_t count = 0;
    for (std::size_t i = 0; i < own.count; ++i) {
      places_[own.rows[i]] = 0;
      if (own.rows[i] != row) keys_[count++] = keys_[i + 1] << 16 | i;
    }
    std::sort(keys_.data(), keys_.data() + count);
    for (std::size_t i = 0; i < graph.edges.width; ++i) {
      graph.edges[row][i] = i < count ? own.rows[keys_[i] & 0xFFFF] : row;
    }
  }

 private:
  /// Counts a detour for each of `theirs` that is placed after `via`. They are gathered first,
  /// since a branch would be unpredictable and additions of zero would wait for each other.
  void count_detours(Ranking theirs, std::size_t via) {
    std::uint16_t later[kMaxIntermediateDegree];
    std::size_t count = 0;
    for (std::size_t i = 0; i < theirs.count; ++i) {
      const std::uint16_t place = places_[theirs.rows[i]];
      later[count] = place;
      count += place > via ? 1 : 0;
    }
    for (std::size_t i = 0; i < count; ++i) ++keys_[later[i]];
  }

  std::vector<std::uint16_t> places_;  ///< of each row in the current ranking, from 1; else 0
  std::vector<std::uint32_t> keys_;    ///< detours by place, and then (detours, rank)
};

/// For each row, the first rows that have an edge to it, by the rank of that edge.
///
/// A row that was finished earlier is only offered edges from the first half of another row's list,
/// which are about those that a fresh build would have room to reverse. Weaker ones would push out
/// better edges.
class ReverseEdges {
 public:
  ReverseEdges(Graph graph, Row first_new, Workers& workers)
      : width_(graph.edges.width), counts_(graph.rows), sources_(graph.rows * width_) {
    const std::size_t sources = graph.rows - first_new;
    const Buffer<Row> by_rank(sources * width_);
    for_each_index(sources, workers, [&](std::size_t i) {
      for (std::size_t rank = 0; rank < width_; ++rank)
        by_rank[rank * sources + i] = graph.edges[first_new + i][rank];
    });
    // Each thread owns a stretch of targets and reads every edge, so the order is fixed.
    const std::size_t share = ceil_div(graph.rows, workers.size());
    workers.for_each(workers.size(), [&](std::size_t item, unsigned worker) {
      for (std::size_t rank = 0; rank < width_; ++rank) {
        workers.checkpoint(worker);
        const Row least = 2 * rank < width_ ? 0 : first_new;
        for (Row row = first_new; row < graph.rows; ++row) {
          const Row target = by_rank[rank * sources + row - first_new];
          if (target - item * share < share && target >= least) add(target, row);
        }
      }
    });
  }

  Ranking operator[](Row row) const { return {&sources_[row * width_], counts_[row]}; }

 private:
  void add(Row target, Row source) {
    if (target != source && counts_[target] < width_)
      sources_[target * width_ + counts_[target]++] = source;
  }

  std::size_t width_;
  std::vector<std::uint16_t> counts_;
  Buffer<Row> sources_;
};

/// A spanning forest of the rows that can be reached. Its edges are never given away.
class Forest {
 public:
  Forest(Graph graph, Progress& progress)
      : graph_(graph), progress_(progress), parents_(graph.rows, kUnreached) {}

  bool reaches(Row row) const { return parents_[row] != kUnreached; }

  void grow(Row root, Row parent) {
    parents_[root] = parent;
    queue_.assign(1, root);
    for (std::size_t next = 0; next < queue_.size(); ++next) {
      const Row row = queue_[next];
      for (std::size_t i = 0; i < graph_.edges.width; ++i) {
        const Row target = graph_.edges[row][i];
        if (reaches(target)) continue;
        parents_[target] = row;
        queue_.push_back(target);
      }
      if (++visited_ % 4096 == 0)
        progress_.update(static_cast<double>(visited_) / static_cast<double>(graph_.rows));
    }
  }

  /// Points the last spare edge of `host` at `row`. A host keeps the first half of its edges.
  bool adopt(Row host, Row row) {
    if (!reaches(host)) return false;
    Row* edges = graph_.edges[host];
    for (std::size_t i = graph_.edges.width; i-- > graph_.edges.width / 2;) {
      if (edges[i] != host && parents_[edges[i]] == host) continue;
      edges[i] = row;
      grow(row, host);
      return true;
    }
    return false;
  }

  /// Tries the rows in turn, from where it last stopped. If none has a spare edge, it stops trying.
  bool adopt_anywhere(Row row) {
    for (; refusals_ < graph_.rows; ++refusals_) {
      next_host_ = (next_host_ + 1) % graph_.rows;
      if (!adopt(next_host_, row)) continue;
      refusals_ = 0;
      return true;
    }
    return false;
  }

  bool adopt_nearby(Row row) {
    const Row* edges = graph_.edges[row];
    return std::any_of(edges, edges + graph_.edges.width,
                       [&](Row host) { return adopt(host, row); });
  }

 private:
  static constexpr Row kUnreached = ~Row{0};

  Graph graph_;
  Progress& progress_;
  std::vector<Row> parents_;
  std::vector<Row> queue_;
  std::size_t visited_ = 0;
  Row next_host_ = 0;
  std::size_t refusals_ = 0;
};

}  // namespace

void prune_edges(Graph graph, Range rows, const std::function<Ranking(Row)>& ranking_of,
                 Workers& workers) {
  std::vector<Pruner> pruners(workers.size());
  for_each_chunk({rows.size(), kPrunedRows}, workers, [&](Row first, Row end, unsigned worker) {
    for (Row i = first; i < end; ++i) pruners[worker].prune(graph, rows.begin + i, ranking_of);
  });
}

void add_reverse_edges(Graph graph, Row first_new, Workers& workers) {
  const std::size_t degree = graph.edges.width;
  const ReverseEdges reverse(graph, first_new, workers);
  for_each_index(graph.rows, workers, [&](Row row) {
    if (reverse[row].count == 0) return;
    Row* edges = graph.edges[row];
    std::vector<Row> merged;
    merged.reserve(degree);
    const auto take = [&](Ranking rows, std::size_t until) {
      for (std::size_t i = 0; i < rows.count && merged.size() < until; ++i) {
        const Row target = rows.rows[i];
        if (target != row && std::count(merged.begin(), merged.end(), target) == 0)
          merged.push_back(target);
      }
    };
    const std::size_t half = degree - degree / 2;
    take({edges, half}, half);
    take(reverse[row], row < first_new ? half + ceil_div(degree, 4) : degree);
    take({edges + half, degree - half}, degree);
    take(reverse[row], degree);
    merged.resize(degree, row);
    std::copy(merged.begin(), merged.end(), edges);
  });
}

std::vector<Row> repair(Graph graph, Progress& progress) {
  Forest forest(graph, progress);
  std::vector<Row> entries{0};
  forest.grow(0, 0);
  for (Row row = 0; row < graph.rows; ++row) {
    if (!forest.reaches(row)) forest.adopt_nearby(row);
  }
  for (Row row = 0; row < graph.rows; ++row) {
    if (forest.reaches(row) || forest.adopt_nearby(row)) continue;
    if (entries.size() >= kMaxEntries && forest.adopt_anywhere(row)) continue;
    entries.push_back(row);
    forest.grow(row, row);
  }
  return entries;
}

}  // namespace warpknn
