test_that("a common offset changes neither neighbours nor distances", {
  withr::local_seed(1)
  x <- gaussian_rows(2000, 20)
  centred <- expect_solved(x)[[1]]
  for (offset in c(1e3, 1e6, 1e9)) {
    shifted <- expect_solved(x + offset)[[1]]
    # Adding the offset rounds the values themselves, by up to 6e-8.
    expect_lt(max(abs(shifted$dist - centred$dist)), 1e-6)
    expect_gt(mean(shifted$idx == centred$idx), 0.999)
  }
})

test_that("near-identical rows find each other at their true distance", {
  withr::local_seed(1)
  base <- 10 * gaussian_rows(1500, 32)
  x <- rbind(base, base + 1e-3 * gaussian_rows(1500, 32))
  twin <- c(1501:3000, 1:1500)
  for (nn in expect_solved(x)) {
    expect_equal(nn$idx[, 2], twin)
    expect_equal(nn$dist[, 2], sqrt(rowSums((x - x[twin, ])^2)), tolerance = 1e-6)
  }
})

test_that("distances follow the documented formula for every metric", {
  withr::local_seed(1)
  x <- 7 * gaussian_rows(600, 9)
  for (metric in c("euclidean", "cosine", "correlation")) {
    truth <- oracle(x, metric)
    expect_solved(x, metric = metric, truth = truth)
    expect_solved(x, metric = metric, truth = truth, self = FALSE)
  }
})

test_that("scales whose squares leave double precision are searched correctly", {
  withr::local_seed(1)
  x <- gaussian_rows(700, 8)
  for (scale in c(1e-200, 1e-30, 1e30, 1e200)) {
    for (metric in c("euclidean", "cosine", "correlation")) {
      expect_solved(x * scale, metric = metric)
    }
  }
})

test_that("angles ignore the scale of each row, and correlation its offset", {
  withr::local_seed(1)
  x <- gaussian_rows(800, 12)
  expect_solved(x * 10^runif(800, -200, 200), metric = "cosine")
  expect_solved(x + 1e6 * rnorm(800), metric = "correlation")
})

test_that("nearly parallel rows are ranked by their small angles", {
  withr::local_seed(1)
  expect_solved(1000 + gaussian_rows(1500, 10), metric = "cosine")
})

test_that("columns of very different scales all count", {
  withr::local_seed(1)
  x <- gaussian_rows(2000, 6)
  x[, 1] <- 1e8 * sample(3, 2000, replace = TRUE)
  expect_solved(x, near_ties = TRUE)
})

test_that("a single late value that does not fit single precision is kept", {
  withr::local_seed(1)
  n <- 9000
  x <- round(64 * gaussian_rows(n, 6))
  for (row in c(n - 1234, n)) {
    y <- x
    y[row, ] <- y[1, ]
    y[row, 6] <- y[row, 6] + 2^-30
    graphs <- expect_solved(y, near_ties = TRUE, methods = graph_methods()[c("exact", "cells")])
    for (nn in graphs) expect_equal(nn$dist[c(1, row), 2] * 2^30, c(1, 1))
  }
})

test_that("integers too large for single precision stay distinct", {
  withr::local_seed(1)
  x <- matrix(.Machine$integer.max - sample(1000L, 3000, replace = TRUE), ncol = 3)
  expect_solved(x)
})
