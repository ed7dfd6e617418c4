write_floats <- function(x) {
  write_vectors(x, withr::local_tempfile(fileext = ".fbin"))
}

test_that("a column that float32 would blur is named, with the cure", {
  withr::local_seed(1)
  times <- 1.7e9 + stats::runif(5000, 0, 86400)
  others <- 5 * gaussian_rows(5000, 2)
  blurred <- list(
    times = times,
    negative = -times,
    outliers = replace(times, 1:3, c(0, 1e12, Inf)),
    metres = 9e6 + stats::runif(5000, 0, 60),
    integers = 2e9 + sample(100, 5000, replace = TRUE),
    nearly_constant = replace(rep(1.7e9, 5000), 4321, 1.7e9 + 10),
    underflow = 1e-50 * stats::rnorm(5000)
  )
  for (column in blurred) {
    expect_input_error(write_floats(cbind(others, unname(column))), "column 3 .*Centre")
  }
  expect_input_error(write_floats(data.frame(others, time = times)), "column 3 \\(`time`\\)")
  expect_input_error(write_floats(cbind(1.7e9 + c(0, 10), 1:2)), "column 1")
  expect_input_error(write_floats(knn_shards(cut_rows(cbind(others, times), 1:2))), "column 3")
  expect_no_error(write_floats(cbind(others, times - stats::median(times))))
})

test_that("a refused column leaves the old file", {
  path <- write_vectors(diag(2), withr::local_tempfile(fileext = ".fvecs"))
  expect_input_error(write_vectors(1.7e9 + 1:100, path), "column 1")
  expect_identical(read_vectors(path), diag(2))
})

test_that("ordinary columns are written", {
  withr::local_seed(2)
  n <- 3000
  x <- cbind(
    constant = 1.7e9 + 1,
    noise = sample(c(0.3, 0.1 + 0.2), n, replace = TRUE),
    heavy = exp(8 * stats::rnorm(n)),
    outlier = c(1e12 + 0.5, stats::rnorm(n - 1)),
    sparse = stats::rbinom(n, 1, 0.002) * stats::runif(n),
    saturated = stats::plogis(stats::rnorm(n, 20, 15)),
    vanishing = exp(-1e4 * stats::runif(n)),
    longitude = -122.3 + 0.1 * stats::runif(n),
    years = 1.7e9 + stats::runif(n, 0, 1e8),
    whole = 9e6 + sample(60, n, replace = TRUE)
  )
  expect_no_error(write_floats(x))
  expect_no_error(write_floats(x[1, , drop = FALSE]))
  for (rows in 2:6) expect_no_error(write_floats(10 + gaussian_rows(rows, 1000)))
})

test_that("a code for a missing value does not hide what rounding costs the other values", {
  withr::local_seed(1)
  x <- cbind(c(rep(0, 50), 1.7e9 + 4 * sample(15, 950, replace = TRUE)), stats::rnorm(1000))
  expect_input_error(write_vectors(x, withr::local_tempfile(fileext = ".fbin")), "column 1")
})
