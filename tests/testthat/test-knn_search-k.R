test_that("k may cross the degree and the widths of internal lists", {
  withr::local_seed(1)
  data <- hold_out(gaussian_rows(8200, 20), 200)
  expect_found(data$x, data$queries, k = c(1, 2, 32, 33, 64, 65, 90, 129, 300), degree = 32)
})

test_that("k may pass the longest list and reach the rows, but no further", {
  withr::local_seed(1)
  data <- hold_out(gaussian_rows(2520, 8), 20)
  for (nn in expect_found(data$x, data$queries, k = c(1024, 1025, 2048, 2049, 2499, 2500))) {
    if (ncol(nn$idx) > 2048) expect_equal(nn$info$method, "exact")
  }
  expect_input_error(knn_search(data$x, data$queries, 2501), "at most 2,500, not 2,501")
})
