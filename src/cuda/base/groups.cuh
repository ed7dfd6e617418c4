// Groups rows by an integer label, such as their IVF list, with one stable sort on the device. The
// work is put on the context's stream and not waited for.
#pragma once

#include <cstdint>

#include "core/base/types.h"
#include "cuda/runtime/buffer.cuh"

namespace warpknn::cuda {

/// The number of an IVF list, or any other label by which rows are grouped.
using ListId = std::uint32_t;

/// What a kernel sees of Groups.
struct GroupsView {
  const Row* rows;
  const Row* starts;
};

struct Groups {
  Buffer<Row> rows;    ///< by label, and within a label in the order given
  Buffer<Row> starts;  ///< where each label begins in `rows`, and then `rows.size()`

  GroupsView view() const { return {rows.data(), starts.data()}; }
};

/// `labels[i]` is the label of `rows[i]`, and must be below `label_count`.
Groups group_by_label(Context& context, const Buffer<Row>& rows, const ListId* labels,
                      std::size_t label_count);

}  // namespace warpknn::cuda
