# The tests' view of the back ends. The contracts are those of `cuda/diagnostics.h`,
# `cpu/backend.h` and `glue/cache.h`, and the GPU is the first one.

simd_levels <- function() {
  cpp_simd_levels()
}

launch_records <- function() {
  list2DF(value_or_abort(cpp_launch_records()))
}

run_twin <- function(twin, shared_bytes) {
  value_or_abort(cpp_run_twin(device_request("cuda"), twin, shared_bytes))
}

accumulation_error <- function(x, y) {
  stopifnot(length(x) == length(y))
  value_or_abort(cpp_accumulation_error(device_request("cuda"), x, y))
}

persistent_launches <- function() {
  cpp_persistent_launches()
}

cache_counts <- function() {
  cpp_cache_counts()
}

bytes_in_use <- function() {
  value_or_abort(cpp_bytes_in_use(device_request("cuda")))
}

fail_allocations <- function(after, count) {
  cpp_fail_allocations(after, min(count, 2^53))
}

time_launches <- function() {
  value_or_abort(cpp_time_launches(device_request("cuda")))
}
