# Makes each device allocation of `run()` fail in turn: once, which the call must recover from, and
# for good, which must be a memory error. `run()` returns a value that `identical()` can compare.
expect_survives_allocations <- function(run) {
  settle <- function() {
    fail_allocations(0, 0)
    warpknn:::cpp_release_gpus()
    bytes_in_use()
  }
  withr::defer(settle())
  settle()
  expected <- run()
  total <- fail_allocations(0, 0)
  testthat::expect_gt(total, 10)

  survives <- function(after) {
    leaked <- settle()
    fail_allocations(after, Inf)
    refusal <- tryCatch(run(), warpknn_error_memory = identity)
    leaked <- leaked + settle()
    fail_allocations(after, 1)
    leaked == 0 && inherits(refusal, "warpknn_error_memory") && identical(run(), expected)
  }
  testthat::expect_identical(which(!vapply(seq_len(total) - 1, survives, logical(1))), integer())
}
