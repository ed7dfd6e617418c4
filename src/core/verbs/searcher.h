// The nearest rows to some queries, on any back end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "core/backend/device_index.h"
#include "core/index/index.h"
#include "core/index/live_index.h"
#include "core/metric/mips_transform.h"

namespace warpknn {

enum class SearchMethod { automatic, exact, cagra, ivf_lists };

/// What the user fixed of the walk. Where any number is fixed, it runs once and reports its recall.
struct CagraSettings {
  std::optional<std::uint32_t> itopk;           ///< between k and kMaxItopk
  std::optional<std::uint32_t> width;           ///< between 1 and kMaxBeamWidth
  std::optional<std::uint32_t> max_iterations;  ///< at least 1
  Blocks blocks = Blocks::automatic;
  bool persistent = false;

  bool is_fixed() const { return itopk || width || max_iterations; }
};

struct SearchRequest {
  /// Never `ivf_lists`, which only `automatic` chooses. `cagra` needs an index.
  SearchMethod method = SearchMethod::automatic;
  /// The target, in (0, 1]. Below 1 for SearchMethod::cagra.
  double recall = 0.99;
  CagraSettings cagra;
  /// A byte for each row, 1 if it may be returned and otherwise 0. Null for all. A removed row is
  /// never returned.
  const std::uint8_t* filter = nullptr;
};

struct SearchReport {
  SearchMethod method = SearchMethod::exact;  ///< never `automatic`
  /// The columns that were filled: k, or the rows that pass the filter if those are fewer.
  std::size_t columns = 0;
  double recall = 1;
  /// The recall is the index's calibrated figure, not a measurement on these queries.
  bool estimated = false;
  /// The last walk that every query took, or zeros. No limit on iterations is UINT32_MAX.
  BeamSearch beam_search;
  bool streamed = false;       ///< the rows or the queries did not fit on the device together
  std::size_t probes = 0;      ///< cells scanned for each query, under SearchMethod::cells
  std::size_t exact_rows = 0;  ///< queries that an approximate route left to exact search
};

struct SearchCall {
  /// Has the columns of the rows that are searched, and between 0 and kMaxRows rows.
  const Source& queries;
  SearchRequest request;
  /// Without self, and with k >= 1.
  GraphOutput output;
  Workers& workers;
};

struct RadiusCall;
struct Targets;

/// Rows loaded on a device, or streamed through it by exact search if they do not fit. It may
/// outlive its back end, and be destroyed in a forked child.
class Searcher {
 public:
  /// The arrays of the valid `index` must outlive this. Throws FormatError for a bad value in it.
  /// Only the rows that have not been removed are loaded, but filters and answers use the index's
  /// own row numbers. An empty calibration is measured, unless the rows must be streamed.
  Searcher(Backend& backend, const Index& index, Workers& workers);

  /// For one search of `queries` rows among plain `data`, which must outlive this.
  struct OneOff {
    const Source& data;
    Metric metric;
    std::size_t queries;
  };
  Searcher(Backend& backend, const OneOff& job, Workers& workers);

  Searcher(const Searcher&) = delete;
  Searcher& operator=(const Searcher&) = delete;

  /// `Backend::name`.
  const std::string& device() const { return device_; }

  /// An InputError is about the queries.
  SearchReport search(const SearchCall& call) const;

  /// The same, for the rows within a radius (core/verbs/radius.h). Never streams.
  void search_radius(const Source& source, const RadiusCall& call) const;

  bool is_loaded() const { return device_index_ != nullptr; }

  const Calibration& calibration() const { return index_.calibration; }

 private:
  void load(Backend& backend, bool with_ivf_lists, Workers& workers);
  /// Measures walks of the loaded index, which searches of few queries rely on.
  void calibrate(Workers& workers);
  /// `search_radius`, with answers that number the loaded rows.
  void search_radius_loaded(const Source& source, const RadiusCall& call) const;
  bool must_batch(const QueryJob& job, SearchMethod method) const;
  SearchReport batched_scan(const QueryJob& job, SearchMethod method) const;
  /// Fills the output from the `passing` rows that may be returned, and corrects it wherever the
  /// back end's distances are not the metric's. `source` holds the job's queries.
  SearchReport answer(const Source& source, const QueryJob& job, const SearchRequest& request,
                      std::size_t passing) const;
  Targets targets() const;
  QueryForm query_form() const;

  LiveIndex live_;
  /// That of `live_`, with a calibration.
  Index index_;
  Geometry geometry_;
  std::string device_;
  DeviceTraits traits_;
  KmeansParams kmeans_;
  std::unique_ptr<Backend> backend_;
  SampleStatistics seen_;
  Scaling scaling_;
  /// What the rows take on the device. If that is too much, there is no reference.
  std::size_t bytes_ = 0;
  std::unique_ptr<DeviceIndex> device_index_;
};

}  // namespace warpknn
