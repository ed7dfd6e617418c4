#include "core/verbs/separated_radius.h"

#include <algorithm>
#include <vector>

#include "core/base/buffer.h"
#include "core/base/errors.h"
#include "core/base/loops.h"
#include "core/data/subset.h"
#include "core/verbs/searcher.h"
#include "core/verbs/separated_rows.h"

namespace warpknn {
namespace {

/// A query may have this many matches held, or one in this many of its part's rows. With more,
/// writing them is much of the work on any route.
constexpr std::size_t kMostHeldPerQuery = 512;
constexpr std::size_t kRowsPerHeld = 16;

/// The matches of one part's queries.
struct PartMatches {
  Lengths lengths;
  std::vector<RadiusOutput> outputs;
  Buffer<int> idx;
  Buffer<double> dist;

  std::vector<RadiusOutput> allocate(const Lengths& found, std::size_t most) {
    lengths = found;
    idx = Buffer<int>(total_within(lengths, most));
    dist = Buffer<double>(idx.size());
    std::size_t first = 0;
    for (const std::size_t length : lengths) {
      outputs.push_back({idx.data() + first, dist.data() + first});
      first += length;
    }
    return outputs;
  }
};

/// Gives the `count` matches of a query their numbers among all the rows, and drops those that the
/// call does not want. Returns how many are left.
std::uint32_t keep_wanted(RadiusOutput found, std::size_t count, Row query,
                          const std::vector<Row>& members, const RadiusCall& call) {
  std::uint32_t kept = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Row row = members[found.idx[i] - 1];
    if ((call.without_self && row == query) ||
        std::binary_search(call.omitted.begin(), call.omitted.end(), row)) {
      continue;
    }
    GraphOutput{found.idx, found.dist}.set(kept++, {found.dist[i], row});
  }
  return kept;
}

/// The matches of all the queries, which are held until they have been counted.
class HeldMatches {
 public:
  HeldMatches(const Source& queries, const RadiusCall& call)
      : queries_(queries), call_(call), lengths_(queries.shape().rows), found_(lengths_.size()) {}

  /// False if a value is refused, or the queries or the matches are too many.
  bool find(Backend& backend, const SeparatedRows& rows) try {
    Workers& workers = call_.workers;
    const SeparatedRows::OwnedQueries owned =
        rows.owned_queries(rows.cover().owners(queries_, workers), workers.progress());
    std::size_t room = 0;
    for (Row part = 0; part < owned.size(); ++part) {
      room += owned[part].size() *
              std::max(kMostHeldPerQuery, rows.members(part).size() / kRowsPerHeld);
    }
    room = std::min(room, call_.most_matches / 2);

    parts_.resize(owned.size());
    rows.for_each_part(backend, owned, workers, [&](Row part, const Searcher& searcher) {
      PartMatches& own = parts_[part];
      const auto allocate = [&](const Lengths& found) { return own.allocate(found, room); };
      searcher.search_radius(RowSubset(queries_, owned[part]),
                             {call_.radius, room, allocate, workers});
      room -= own.idx.size();
      for_each_index(owned[part].size(), workers, [&](std::size_t i) {
        const Row query = owned[part][i];
        found_[query] = own.outputs[i];
        lengths_[query] =
            keep_wanted(found_[query], own.lengths[i], query, rows.members(part), call_);
      });
    });
    return true;
  } catch (const InputError&) {
    return false;
  } catch (const MemoryError&) {
    return false;
  } catch (const Oversized&) {
    return false;
  }

  void write() const {
    call_.workers.progress().enter("allocating");
    const std::vector<RadiusOutput> outputs = call_.allocate(lengths_);
    call_.workers.progress().enter("writing the result");
    for_each_index(outputs.size(), call_.workers, [&](Row query) {
      std::copy_n(found_[query].idx, lengths_[query], outputs[query].idx);
      std::copy_n(found_[query].dist, lengths_[query], outputs[query].dist);
    });
  }

 private:
  const Source& queries_;
  const RadiusCall& call_;
  Lengths lengths_;
  /// Each query's entries of `parts_`.
  std::vector<RadiusOutput> found_;
  std::vector<PartMatches> parts_;
};

}  // namespace

bool separated_radius(Backend& backend, const SearchInputs& inputs, const SampleStatistics& stats,
                      const RadiusCall& call) {
  CoverJob job{inputs.rows, stats, least_close_rows(inputs.rows.shape().rows), false, call.workers};
  job.enclosed_distance = call.radius;
  job.times_nearer = kBlurredNearer;
  job.least_share = repaying_share(inputs.queries.shape().rows);
  if (!backend.traits().separates_every_job || !may_need_balls(job)) return false;
  const auto rows = SeparatedRows::for_one_search(job, inputs.queries.shape().rows);
  if (!rows || !rows->cover().always_encloses(call.radius)) return false;
  HeldMatches matches(inputs.queries, call);
  if (!matches.find(backend, *rows)) return false;
  matches.write();
  return true;
}

}  // namespace warpknn
