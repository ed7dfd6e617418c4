test_that("16,384 columns are indexed and searched", {
  withr::local_preserve_seed()
  data <- hold_out(wide_rows(110, 16384, fits_float = TRUE), 10)
  expect_found(data$x, data$queries, k = 10, degree = 8)
})

test_that("every kind of walk takes 16,384 columns under any cap on shared memory", {
  skip_without_gpu()
  withr::local_preserve_seed()
  withr::local_options(warpknn.device = "cuda:0")
  for (fits_float in c(TRUE, FALSE)) {
    data <- hold_out(wide_rows(570, 16384, fits_float), 70)
    truth <- search_oracle(data$x, data$queries)
    index <- knn_index(data$x, degree = 16, precision = if (fits_float) "single" else "double")
    search <- function(...) knn_search(index, data$queries, method = cagra(itopk = 256, ...))
    expected <- search(blocks = "single")
    expect_no_faults(search_faults(expected, truth, k = 10), "a walk")
    expect_lt(expected$info$exact_rows, 70)
    expect_gt(search_recall(expected, knn_search(index, data$queries, method = "exact")), 0.9)
    for (cap in list(NULL, 101376, 49152)) {
      withr::local_options(warpknn.test.shared_memory = cap)
      expect_same_graph(search(blocks = "single"), expected)
      expect_same_graph(search(blocks = "multi"), expected)
      expect_same_graph(search(persistent = TRUE), expected)
    }
    withr::local_options(warpknn.test.shared_memory = NULL)
  }
})
