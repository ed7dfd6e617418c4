#include "cpu/simd/kernels.h"

#include "cpu/data/sparse_table.h"
#include "cpu/simd/codes.h"
#include "cpu/simd/product.h"
#include "cpu/simd/rows.h"
#include "cpu/simd/select.h"
#include "cpu/simd/vector.h"

namespace warpknn::cpu {
namespace {

using namespace simd;

// An attribute cannot be a template argument, so a macro compiles the templates for each target.
#define WARPKNN_DEFINE_LEVEL(level, W, target)                                                   \
  namespace level {                                                                              \
  target double squared_norm(const Table& table, Row row) {                                      \
    if (table.sparse != nullptr) return table.sparse->squared_norm(table, row);                  \
    return with_reduced_row<W, SquaredNorm>(table, row);                                         \
  }                                                                                              \
  target void add_rows(const Table& table, Rows rows, float* sums) {                             \
    if (table.sparse != nullptr) return table.sparse->add_rows(table, rows, sums);               \
    with_reduced_row<W, AddRows>(table, rows, sums);                                             \
  }                                                                                              \
  target void pack(const Slab& slab, float* out) {                                               \
    if (slab.table.sparse != nullptr) return slab.table.sparse->pack(slab, out);                 \
    with_reduced_row<W, Pack>(slab.table, slab.rows, slab.cols, out);                            \
  }                                                                                              \
  target void multiply(const Product& product) { simd::multiply<W>(product); }                   \
  target void transpose(const Scores& from, const Scores& to) { simd::transpose<W>(from, to); }  \
  target std::size_t select(const Line& line, Candidate* out) {                                  \
    return Select<W>::run(line, out);                                                            \
  }                                                                                              \
  target void map_row(const Table& table, Row row, double* out) {                                \
    if (table.sparse != nullptr) return table.sparse->map_row(table, row, out);                  \
    with_stored_type<W, WriteMappedRow>(table, row, out);                                        \
  }                                                                                              \
  target void distances(const Table& table, const double* mapped, Rows rows, double* out) {      \
    if (table.sparse != nullptr) return table.sparse->distances(table, mapped, rows, out);       \
    with_stored_type<W, Distances>(table, mapped, rows, out);                                    \
  }                                                                                              \
  target float reduce_query(DoubleReduction reduction, const double* mapped, Span<float> out) {  \
    return simd::reduce_query<W>(reduction, mapped, out);                                        \
  }                                                                                              \
  target CodeScale code_row(Span<const float> values, float step, std::int8_t* out) {            \
    return code<W>(values, step, out);                                                           \
  }                                                                                              \
  target CodeScale code_query(Span<const float> values, float step, std::int16_t* out) {         \
    return code<W>(values, step, out);                                                           \
  }                                                                                              \
  target void score_codes(const CodeTable& table, CodedQuery query, Rows rows, Candidate* out) { \
    ScoreCodes<W>::run(table, query, rows, out);                                                 \
  }                                                                                              \
  constexpr Kernels kKernels = {#level,       W::kLanes, squared_norm, add_rows,   pack,         \
                                multiply,     transpose, select,       map_row,    distances,    \
                                reduce_query, code_row,  code_query,   score_codes};             \
  }

WARPKNN_DEFINE_LEVEL(baseline, Bits128, )
#ifdef WARPKNN_WIDE_LEVELS
WARPKNN_DEFINE_LEVEL(avx2, Bits256, WARPKNN_AVX2)
WARPKNN_DEFINE_LEVEL(avx512, Bits512, WARPKNN_AVX512)
#endif

}  // namespace

std::vector<const Kernels*> usable_kernels() {
  std::vector<const Kernels*> usable = {&baseline::kKernels};
#ifdef WARPKNN_WIDE_LEVELS
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    usable.push_back(&avx2::kKernels);
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw")) {
      usable.push_back(&avx512::kKernels);
    }
  }
#endif
  return usable;
}

}  // namespace warpknn::cpu
