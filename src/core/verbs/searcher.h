// The nearest rows to some queries, on any back end: the core of knn_search().
//
// A Searcher loads an index or plain data once, and then answers any number of calls, from any
// threads. It leaves the strategy to core/search/planner.h, and wraps that for removed rows, inner
// products, close rows and data that does not fit the device.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/backend/device_index.h"
#include "core/base/lazy.h"
#include "core/data/copies.h"
#include "core/index/index.h"
#include "core/index/live_index.h"
#include "core/metric/mips_transform.h"
#include "core/search/request.h"
#include "core/verbs/separated_rows.h"

namespace warpknn {

struct SearchCall {
  /// Has the columns of the rows that are searched, and between 0 and kMaxRows rows.
  const Source& queries;
  SearchRequest request;
  /// Without self, and with k >= 1.
  GraphOutput output;
  Workers& workers;
  /// For a graph of inner products, which has no filter: the row of plain data that each query is.
  /// Its answer leaves that row out, so `k` is less than the rows.
  const Row* own = nullptr;
};

struct RadiusCall;

struct SearchCase;
struct Targets;

/// Rows loaded on a device, or searched a block at a time if they do not fit. It may
/// outlive its back end, and be destroyed in a forked child.
class Searcher {
 public:
  /// The arrays of the valid `index` must outlive this. Throws FormatError for a bad value in it.
  /// Only the linked rows that have not been removed are loaded, but filters and answers use the
  /// index's own row numbers.
  Searcher(Backend& backend, const Index& index, Workers& workers);

  /// For exact searches among a few ascending `rows` of `index`, none of them removed. It takes its
  /// device from `other`, a Searcher of that index, and accepts every query that `other` does.
  Searcher(const Searcher& other, const Index& index, std::vector<Row> rows, Workers& workers);

  /// For one search of `queries` rows among plain `data`, which must outlive this.
  struct OneOff {
    const Source& data;
    Metric metric;
    std::size_t queries;
    /// The queries are strays (core/knn/ball_cover.h), which no part would serve.
    bool are_strays = false;
  };
  Searcher(Backend& backend, const OneOff& job, Workers& workers);

  Searcher(const Searcher&) = delete;
  Searcher& operator=(const Searcher&) = delete;

  /// `Backend::name`.
  const std::string& device() const { return device_; }

  /// The number of rows that are searched, and those of an index that were left out as removed.
  std::size_t rows() const { return space_.source().shape().rows; }
  const std::vector<Row>& removed() const { return removed_; }

  /// An InputError is about the queries.
  SearchReport search(const SearchCall& call) const;

  /// The same, for the rows within a radius (core/verbs/radius.h). The rows and the queries must
  /// fit the device.
  void search_radius(const Source& source, const RadiusCall& call) const;

  bool is_loaded() const { return device_index_ != nullptr; }

  /// That of a loaded index. If the index has none, the first call measures it, which takes from
  /// milliseconds to seconds. A search calls this only if it might take a beam search.
  const Calibration& calibration(Workers& workers) const;

 private:
  /// `role` is Role::index, or Role::block for rows that are not worth sorting into IVF lists.
  /// Samples the rows unless `stats_` has been set. `complete` is set if they are MipsRows that
  /// still need it.
  void load(Backend& backend, Role role, Workers& workers, CompleteRows complete = nullptr);

  /// Reads all the rows, if their sample had copies.
  void find_copies(Workers& workers);

  /// `search_radius`, with answers that number the loaded rows.
  void search_radius_loaded(const Source& source, const RadiusCall& call) const;

  // These are defined in batched_search.cpp.
  /// Whether the queries do not fit beside the loaded rows.
  bool must_batch(const QueryJob& job, SearchMethod method) const;
  /// Returns false unless an exact index has answered where the rows or the queries do not fit.
  bool search_by_exact_index(const QueryJob& job) const;
  bool may_approximate(const SearchRequest& request) const;
  /// As `route`, where the rows are not loaded, and where the queries do not fit.
  SearchReport batch_rows(const QueryJob& job, const SearchRequest& request) const;
  SearchReport batch_queries(const QueryJob& job, const SearchRequest& request,
                             std::size_t passing) const;
  /// Treats the queries as so many `batches`, each with its own strategy and validation.
  SearchReport search_in_batches(const QueryJob& job, const SearchRequest& request,
                                 std::size_t passing, std::size_t batches) const;

  SearchCase case_of(const QueryJob& job, const SearchRequest& request, std::size_t passing) const;
  enum class CloseRows { separate, leave };
  /// Fills the output from the `passing` rows that may be returned, by the back end's distances.
  SearchReport route(const QueryJob& job, const SearchRequest& request, std::size_t passing,
                     CloseRows close_rows) const;
  /// As `route`, if the rows need separation and the queries repay it. This and the next two are
  /// defined in separated_search.cpp.
  std::optional<SearchReport> search_separated(const QueryJob& job, const SearchRequest& request,
                                               std::size_t passing) const;
  /// `Targets::search_parts`, for the exact searches that calibrate, validate and complete a beam
  /// search. Empty unless parts would be kept.
  std::function<bool(const QueryJob&)> exact_search_of_parts() const;
  /// The parts in which the job should be searched, or null.
  std::shared_ptr<const SeparatedRows> parts_for(const QueryJob& job, const SearchRequest& request,
                                                 std::size_t passing) const;
  /// As `route`, by inner product. `pairs` holds the job's queries.
  SearchReport answer_products(const SearchInputs& pairs, const QueryJob& job,
                               const SearchRequest& request, std::size_t passing) const;
  Targets targets() const;
  double hit_factor() const;
  QueryForm query_form() const;

  std::vector<Row> removed_;
  LiveIndex live_;
  /// That of `live_`, with any further entries that the metric needs.
  Index index_;
  /// Null until it is measured, and then never changed. Only read and written atomically.
  mutable std::shared_ptr<const Calibration> measured_;
  SearchSpace space_;
  std::string device_;
  DeviceTraits traits_;
  KmeansParams kmeans_;
  std::unique_ptr<Backend> backend_;
  SampleStatistics stats_;
  Scaling scaling_;
  LargeGroups copies_;
  /// What the rows take on the device. If that is too much, `device_index_` is null.
  std::size_t bytes_ = 0;
  std::unique_ptr<DeviceIndex> device_index_;
  /// How long the parts of close rows last. Those of a dense index read its rows in place, and so
  /// are kept for later searches.
  enum class Parts { none, for_one_search, kept };
  Parts parts_kind_ = Parts::for_one_search;
  mutable Lazy<bool> has_close_rows_;
  mutable Lazy<std::shared_ptr<const SeparatedRows>> parts_;
};

}  // namespace warpknn
