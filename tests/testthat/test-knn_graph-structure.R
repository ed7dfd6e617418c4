test_that("one far outlier does not blur the other rows", {
  withr::local_seed(1)
  x <- gaussian_rows(4500, 10)
  for (far in c(1e5, 1e12, 1e100)) {
    x[4500, ] <- far
    expect_solved(x, near_ties = TRUE)
  }
})

test_that("tight clusters far apart are resolved", {
  withr::local_seed(1)
  for (radius in c(1e-2, 1e-7)) {
    expect_solved(clustered_rows(5000, 12, clusters = 8, spread = 100, radius = radius))
  }
  # A GPU does not separate them for NN-descent, and so needs brute force.
  x <- clustered_rows(2000, 20, clusters = 4, spread = 100, radius = 1e-2)
  found <- expect_solved(x, metric = "cosine", methods = graph_methods()[c("exact", "cells")])
  descents <- found[startsWith(names(found), "cells")]
  expect_gt(length(descents), 0)
  for (nn in descents) {
    if (nn$info$device == "cpu") {
      expect_identical(nn$info$direct_rows, 0L)
    } else {
      expect_gt(nn$info$direct_rows, 1000)
    }
  }
})

test_that("clusters smaller than k reach into their neighbours", {
  withr::local_seed(1)
  expect_solved(clustered_rows(5000, 8, clusters = 800, spread = 100))
})

test_that("hubs that every row lists do not crowd out other neighbours", {
  withr::local_seed(1)
  x <- gaussian_rows(4200, 64)
  x[1:5, ] <- 0.01 * x[1:5, ]
  for (nn in expect_solved(x)) expect_gt(min(in_degrees(nn)[1:5]), 4000)
})

test_that("rows in sorted order are searched as well as shuffled ones", {
  withr::local_seed(1)
  expect_solved(apply(gaussian_rows(6000, 5), 2, cumsum))
})

test_that("few columns are searched correctly across many cells", {
  withr::local_seed(1)
  for (d in 1:3) expect_solved(gaussian_rows(9001, d))
  expect_solved(gaussian_rows(5000, 2), metric = "cosine")
})
