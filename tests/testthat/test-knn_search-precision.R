test_that("distances follow the documented formula for every metric", {
  withr::local_seed(1)
  data <- hold_out(7 * gaussian_rows(700, 9), 100)
  for (metric in all_metrics) {
    expect_found(data$x, data$queries, metric = metric, for_each = for_each_backend)
    expect_found(data$x, data$queries, metric = metric, precision = "double")
  }
})

test_that("a common offset changes neither neighbours nor distances", {
  withr::local_seed(1)
  data <- hold_out(gaussian_rows(2100, 20), 100)
  centred <- knn_search(data$x, data$queries, k = 15)
  for (offset in c(1e3, 1e6, 1e9)) {
    shifted <- expect_found(data$x + offset, data$queries + offset)
    for (nn in shifted[names(shifted) == "exact"]) {
      expect_lt(max(abs(nn$dist / centred$dist - 1)), 2e-5)
      expect_gt(mean(nn$idx == centred$idx), 0.99)
    }
  }
})

test_that("a near-identical row is found at its true distance", {
  withr::local_seed(1)
  base <- 10 * gaussian_rows(1500, 32)
  x <- rbind(base, base + 1e-3 * gaussian_rows(1500, 32))
  for (nn in expect_found(x, base[1:200, ])) expect_equal(nn$idx[, 1:2], cbind(1:200, 1501:1700))
})

test_that("scales whose squares leave double precision are searched correctly", {
  withr::local_seed(1)
  data <- hold_out(gaussian_rows(450, 8), 50)
  for (scale in c(1e-200, 1e-30, 1e30, 1e200)) {
    for (metric in c("euclidean", "cosine")) {
      expect_found(data$x * scale, data$queries * scale, metric = metric)
    }
  }
})

test_that("queries far outside the rows get their true neighbours", {
  withr::local_seed(1)
  x <- gaussian_rows(1200, 8)
  queries <- gaussian_rows(60, 8) * 10^seq(-10, 20, length.out = 60)
  expect_found(x, queries, near_ties = TRUE)
})

test_that("tight clusters far apart, and one far outlier, blur nothing", {
  withr::local_seed(1)
  data <- hold_out(clustered_rows(2100, 12, clusters = 8, spread = 100, radius = 1e-7), 100)
  expect_found(data$x, data$queries)
  data <- hold_out(gaussian_rows(1600, 10), 100)
  data$x[1500, ] <- 1e12
  expect_found(data$x, data$queries, near_ties = TRUE)
})

test_that("the inner product ranks rows of unequal length, for queries of any length", {
  withr::local_seed(1)
  x <- gaussian_rows(2000, 12) * exp(rnorm(2000, sd = 0.5))
  x[5, ] <- 0
  queries <- gaussian_rows(200, 12) * 10^runif(200, -8, 8)
  queries[200, ] <- 0
  expect_found(x, queries, metric = "inner_product")
})
