// Takes rows and queries to the device in one read.
#pragma once

#include "cuda/data/dataset.cuh"

namespace warpknn::cuda {

/// Ends an upload to float.
struct LosesPrecision {};

/// Fills the row-major device array `rows` with the job's source, for T float or double. `centre`
/// is the preview's, on the device. Throws LosesPrecision as soon as T would change a value.
template <typename T>
DataStatistics upload_rows(Context& context, const Load& job, const double* centre, T* rows);

/// Passes the job's queries to the consumer, and keeps none.
void stream_queries(Context& context, const QueryJob& job, const QueryConsumer& consumer);

/// The same, where the packets are to end up in the row-major device array `mapped`. The consumer
/// may be empty.
void upload_queries(Context& context, const QueryJob& job, double* mapped,
                    const QueryConsumer& consumer);

}  // namespace warpknn::cuda
