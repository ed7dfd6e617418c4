test_that("any allocation of a search may fail", {
  skip_without_gpu()
  withr::local_seed(1)
  data <- hold_out(gaussian_rows(5200, 4), 1000)
  index <- knn_remove(knn_index(data$x, degree = 8, device = "cuda"), 1:10)
  expect_survives_allocations(function() {
    nn <- knn_search(index, data$queries, method = "cagra", filter = 1:4000, device = "cuda")
    nn[c("idx", "dist")]
  })
})

test_that("the allocation for a first single query may fail", {
  skip_without_gpu()
  skip_without_hooks()
  outcome <- in_new_process(function() {
    options(warpknn.device = "cuda")
    # Calibration on the GPU would make that allocation.
    index <- knn_index(c(0, 1, 3, 7, 15), device = "cpu")
    knn_search(index, 6, k = 2, method = "exact")
    search <- function() knn_search(index, 6, k = 2, method = "cagra")$idx
    fail_allocations(0, Inf)
    refusal <- tryCatch(search(), warpknn_error_memory = function(cnd) "refused")
    fail_allocations(0, 0)
    list(refusal, bytes_in_use(), as.vector(search()))
  })
  expect_identical(outcome, list("refused", 0, c(4L, 3L)))
})
