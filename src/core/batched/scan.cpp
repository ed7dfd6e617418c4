#include "core/batched/scan.h"

#include <algorithm>
#include <atomic>

#include "core/base/loops.h"
#include "core/base/owned_result.h"

#include "core/data/subset.h"

namespace warpknn {
namespace {

constexpr unsigned kLanes = 2;
/// The queries are read again for each block, so blocks get most of the memory. The chunks of
/// queries together get one part in this many.
constexpr std::size_t kQueryShare = 3;
/// More queries than this in a chunk would not scan any faster.
constexpr std::size_t kMostQueries = std::size_t{1} << 16;
/// The fewest queries in a chunk, and rows in a block.
constexpr std::size_t kLeastRows = 256;
constexpr std::size_t kLeastHostRows = 16;

}  // namespace

Nearest::Nearest(Shape shape, Workers& workers)
    : width_(shape.cols), entries_(shape.rows * shape.cols) {
  for_each_index(shape.rows, workers, [&](std::size_t query) { clear(query); });
}

void Nearest::clear(const std::vector<Row>& queries, Workers& workers) {
  for_each_index(queries.size(), workers, [&](std::size_t i) { clear(queries[i]); });
}

void Nearest::merge(std::size_t query, const std::vector<Neighbour>& found) {
  Neighbour* own = &entries_[query * width_];
  // To merge in place, count how many entries each side contributes, and fill from the back.
  std::size_t old = 0;
  std::size_t fresh = 0;
  while (old + fresh < width_) ++(fresh < found.size() && found[fresh] < own[old] ? fresh : old);
  while (fresh > 0) {
    const std::size_t slot = old + fresh - 1;
    own[slot] = old > 0 && found[fresh - 1] < own[old - 1] ? own[--old] : found[--fresh];
  }
}

void Nearest::write(GraphOutput output, Workers& workers) const {
  const std::size_t queries = entries_.size() / width_;
  for_each_index(queries, workers, [&](std::size_t query) {
    for (std::size_t col = 0; col < width_; ++col)
      output.set(col * queries + query, (*this)[query][col]);
  });
}

/// A lane handles one chunk of queries at a time. It has threads of its own, which are cancelled
/// along with the call's.
struct BatchedScan::Lane final : Monitor {
  explicit Lane(Workers& call) : outer(call), workers(ceil_div(call.size(), kLanes), *this) {}

  void report(const std::string& /*phase*/, double /*fraction*/) override {
    outer.checkpoint(worker);
  }

  Workers& outer;
  unsigned worker = 0;  ///< the outer worker that is running the lane
  Workers workers;
};

struct BatchedScan::Block {
  const Targets& targets;
  /// The source's number for each row, or null if they are the same.
  const Row* rows;
  const std::uint8_t* allowed;
  std::size_t k;
};

BatchedScan::BatchedScan(Backend& backend, const Workload& queries, Workers& workers,
                         std::size_t host_bytes)
    : backend_(backend), workers_(workers), memory_(backend), queries_(queries) {
  const std::size_t taken = memory_.is_host() ? host_bytes : 0;
  const std::size_t usable = memory_.usable(kLanes) - std::min(taken, memory_.usable(kLanes));
  const std::size_t least = memory_.is_host() ? kLeastHostRows : kLeastRows;
  chunk_queries_ = std::min(memory_.rows_in(usable / kQueryShare / kLanes, queries), kMostQueries);
  if (chunk_queries_ < least)
    memory_.refuse(taken + memory_.bytes(queries, kQueryShare * kLanes * least), kLanes);
  if (memory_.is_host()) {
    const std::size_t enough = memory_.rows_in(kHostQueryBytes / kLanes, queries);
    chunk_queries_ = std::min(chunk_queries_, std::max(enough, least));
  }
  block_bytes_ = usable - memory_.bytes(queries, kLanes * chunk_queries_);
  for (unsigned lane = 0; lane < kLanes; ++lane) lanes_.push_back(std::make_unique<Lane>(workers));
}

BatchedScan::~BatchedScan() = default;

std::size_t BatchedScan::block_rows(const Source& source, const SampleStatistics& stats) const {
  return memory_.rows_in(block_bytes_, Workload::of(Role::block, source, stats.type));
}

void BatchedScan::scan(const Source& source, const SampleStatistics& stats,
                       const std::vector<Row>& rows, const Pass& pass) {
  const std::size_t count = ceil_div(rows.size(), block_rows(source, stats));
  for (std::size_t i = 0; i < count; ++i) {
    const RowSubset block(source, {rows.data() + i * rows.size() / count,
                                   rows.data() + (i + 1) * rows.size() / count});
    const auto loaded = backend_.load(DeviceIndexJob{block, stats, {}, {}, workers_});
    const Targets targets{*loaded, backend_.traits(), block.shape()};
    pass_by({targets, block.rows().data(), nullptr,
             std::min(pass.nearest.width(), block.rows().size())},
            pass);
  }
}

void BatchedScan::scan(const Targets& targets, const std::uint8_t* allowed, const Pass& pass) {
  pass_by({targets, nullptr, allowed, pass.nearest.width()}, pass);
}

Nearest BatchedScan::search(const Source& source, const SampleStatistics& stats,
                            const std::vector<Row>& rows, const Queries& queries,
                            std::size_t width) {
  const std::size_t count = queries.shape().rows;
  Nearest found({count, width}, workers_);
  scan(source, stats, rows, {queries, count_up(count), found});
  return found;
}

std::size_t BatchedScan::chunk_queries(std::size_t k) const {
  Workload wider = queries_;
  wider.width = std::max(wider.width, k);
  return std::max<std::size_t>(memory_.rows_in(memory_.bytes(queries_, chunk_queries_), wider), 1);
}

void BatchedScan::pass_by(const Block& block, const Pass& pass) {
  const std::size_t total = pass.numbers.size();
  const std::size_t most = chunk_queries(block.k);
  const std::size_t chunks = std::min(round_up(ceil_div(total, most), kLanes),
                                      ceil_div(total, std::min(most, kLeastRows)));
  std::atomic<std::size_t> next{0};
  workers_.for_each(kLanes, [&](std::size_t number, unsigned worker) {
    Lane& lane = *lanes_[number];
    lane.worker = worker;
    lane.workers.progress().enter("scanning");
    for (std::size_t chunk = next++; chunk < chunks; chunk = next++) {
      workers_.checkpoint(worker);
      const std::vector<Row> queries(pass.numbers.data() + chunk * total / chunks,
                                     pass.numbers.data() + (chunk + 1) * total / chunks);
      OwnedResult found({queries.size(), block.k});
      search_exactly(block.targets,
                     {pass.queries.subset(queries), block.allowed, found.output(), lane.workers});
      for_each_index(queries.size(), lane.workers, [&](std::size_t i) {
        pass.nearest.merge(queries[i], found.row(i, block.rows));
      });
    }
  });
}

}  // namespace warpknn
