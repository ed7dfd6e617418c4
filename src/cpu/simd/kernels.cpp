#include "cpu/simd/kernels.h"

#include "cpu/data/sparse_table.h"
#include "cpu/simd/code_product.h"
#include "cpu/simd/codes.h"
#include "cpu/simd/insert.h"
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
  target void multiply(const Product& product) { multiply_floats<W>(product); }                  \
  target void pack_codes(const Slab& slab, float* out) {                                         \
    Pack<W, CodedRow<W, 2>>::run(slab.table, slab.rows, slab.cols, out);                         \
  }                                                                                              \
  target void multiply_codes(const Product& product) {                                           \
    simd::multiply<W, CodeTerms<W, 2>>(product);                                                 \
  }                                                                                              \
  target void insert(const Line& line, Span<const std::uint32_t> columns, Candidate* list) {     \
    Insert<W>::run(line, columns, list);                                                         \
  }                                                                                              \
  target std::size_t select(const Line& line, std::uint32_t* columns) {                          \
    return Select<W>::run(line, columns);                                                        \
  }                                                                                              \
  target std::size_t select_within(const Line& line, const float* limits,                        \
                                   std::uint32_t* columns) {                                     \
    return Select<W>::within(line, limits, columns);                                             \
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
  target Rounding code_row(Span<const float> values, std::int8_t* out) {                         \
    return code<W>(values, out);                                                                 \
  }                                                                                              \
  target Rounding code_query(Span<const float> values, std::int16_t* out) {                      \
    return code<W>(values, out);                                                                 \
  }                                                                                              \
  target void score_codes(const CodeTable& table, CodedQuery query, Rows rows, Candidate* out) { \
    ScoreCodes<W>::run(table, query, rows, out);                                                 \
  }                                                                                              \
  constexpr Kernels kKernels = {#level,       W::kLanes,     kHasIntegerProducts ? 2 : 0,        \
                                squared_norm, add_rows,      pack,                               \
                                multiply,     pack_codes,    multiply_codes,                     \
                                select,       select_within, insert,                             \
                                map_row,      distances,     reduce_query,                       \
                                code_row,     code_query,    score_codes};                       \
  }

WARPKNN_DEFINE_LEVEL(baseline, Bits128, )
#ifdef WARPKNN_WIDE_LEVELS
WARPKNN_DEFINE_LEVEL(avx2, Bits256, WARPKNN_AVX2)
WARPKNN_DEFINE_LEVEL(avx512, Bits512, WARPKNN_AVX512)

/// AVX-512 with VNNI. Its products of codes are the same integers, so it is the same level.
namespace vnni {
WARPKNN_VNNI void pack_codes(const Slab& slab, float* out) {
  Pack<Bits512, CodedRow<Bits512, 4>>::run(slab.table, slab.rows, slab.cols, out);
}
WARPKNN_VNNI void multiply_codes(const Product& product) {
  simd::multiply<Bits512, CodeTerms<Bits512, 4>>(product);
}
constexpr Kernels kKernels = [] {
  Kernels kernels = avx512::kKernels;
  kernels.lane_codes = 4;
  kernels.pack_codes = pack_codes;
  kernels.multiply_codes = multiply_codes;
  return kernels;
}();
}  // namespace vnni
#endif

}  // namespace

std::vector<const Kernels*> usable_kernels() {
  std::vector<const Kernels*> usable = {&baseline::kKernels};
#ifdef WARPKNN_WIDE_LEVELS
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    usable.push_back(&avx2::kKernels);
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw")) {
      usable.push_back(__builtin_cpu_supports("avx512vnni") ? &vnni::kKernels : &avx512::kKernels);
    }
  }
#endif
  return usable;
}

}  // namespace warpknn::cpu
