// Shared neighbours, counted a row at a time in an array with an entry for every row.
#pragma once

#include <cstddef>
#include <memory>

#include "core/graph/snn.h"

namespace warpknn::cpu {

/// What the job takes beside its lists and its result.
std::size_t snn_bytes(const SnnJob& job);

std::unique_ptr<SnnEngine> load_snn(const SnnJob& job);

}  // namespace warpknn::cpu
