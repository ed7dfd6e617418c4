// Keeps indexes loaded on their devices between calls, so that only the first search pays for it.
//
// The key is the index's token: the external pointer in its field `cache`. A token has at most one
// loaded copy on the CPU and one on a GPU. They last until R collects the token or exits. Only R's
// own thread may call these functions.
#pragma once

#include <Rcpp/Lightest>

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "backends.h"
#include "core/verbs/searcher.h"
#include "glue/index.h"

namespace warpknn::r::cache {

/// The index on the device that `request` selects, validated and loaded if need be. The result is
/// shared because R code that runs during a search, such as a handler, may empty the cache.
std::shared_ptr<const Searcher> load(const IndexList& index, const DeviceRequest& request,
                                     Workers& workers);

/// Adopts a searcher that points into `index` and was loaded under `request`.
void keep(const IndexList& index, const DeviceRequest& request, std::unique_ptr<Searcher> searcher);

/// The devices that hold a copy which was loaded from the same R objects as the fields of `index`.
/// Loading validates, so if there is one, the index is valid.
std::vector<std::string> devices(const IndexList& index);

/// Drops what is held for the index's token.
void release(const IndexList& index);

/// Drops every searcher on a GPU.
void release_gpus();

struct Counts {
  std::size_t held;  ///< searchers that are in the cache now
  std::size_t kept;  ///< searchers that have ever entered it
};
Counts counts();

}  // namespace warpknn::r::cache
