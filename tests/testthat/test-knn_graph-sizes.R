test_that("few rows get the exact answer with no tuning", {
  withr::local_seed(1)
  for (n in c(1:3, 16, 31:33, 63:65, 100, 127:129)) {
    x <- gaussian_rows(n, 10)
    graphs <- expect_solved(x, k = min(n, 15))
    for (nn in graphs[startsWith(names(graphs), "auto")]) expect_equal(nn$idx, graphs[[1]]$idx)
    if (n > 1) expect_solved(x, k = n - 1, self = FALSE)
  }
})

test_that("row counts around the sizes of tiles and cells are searched to the last row", {
  withr::local_seed(1)
  for (n in c(255, 257, 511, 513, 1023, 1025, 2047, 4095, 4097, 5003)) {
    expect_solved(gaussian_rows(n, 7))
  }
})

test_that("any number of columns works", {
  withr::local_seed(1)
  for (d in c(1, 2, 3, 7, 33, 127, 1025)) expect_solved(gaussian_rows(300, d))
  for (d in c(12289, 33001)) expect_solved(gaussian_rows(rows_needed(100, 300), d))
})

test_that("angular metrics work at odd and large widths", {
  withr::local_seed(1)
  for (d in c(3, 65, 12289)) {
    x <- gaussian_rows(150, d)
    for (metric in c("cosine", "correlation")) expect_solved(x, metric = metric)
  }
})
