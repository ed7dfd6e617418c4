test_that("a row comes first in its own list, even among more than k copies", {
  withr::local_seed(1)
  x <- gaussian_rows(300, 5)
  x[2, ] <- x[1, ]
  x[101:140, ] <- x[rep(100, 40), ]
  for (metric in c("euclidean", "cosine", "correlation")) {
    graphs <- expect_solved(x, metric = metric)
    expect_equal(graphs[[1]]$idx[140, ], c(140, 100:113))
    for (nn in graphs) expect_equal(nn$idx[1:2, 1:2], rbind(1:2, 2:1))
  }
})

test_that("a row is left out by number, so its copies are still found", {
  withr::local_seed(1)
  x <- gaussian_rows(300, 5)
  x[101:140, ] <- x[rep(100, 40), ]
  exact <- expect_solved(x, self = FALSE)[[1]]
  expect_equal(exact$idx[102, ], c(100, 101, 103:115))
  expect_equal(exact$dist[102, ], rep(0, 15))
})

test_that("large groups of copies share their lowest rows", {
  withr::local_seed(1)
  x <- gaussian_rows(10000, 10)
  x[1:4000, ] <- 0
  x[seq(5001, 9999, by = 2), ] <- 1
  exact <- expect_solved(x, k = 20)[[1]]
  expect_equal(exact$idx[4000, ], c(4000, 1:19))
  expect_equal(exact$idx[9999, ], c(9999, seq(5001, by = 2, length.out = 19)))
})

test_that("many small groups of copies are searched correctly", {
  withr::local_seed(1)
  x <- gaussian_rows(200, 6)[sample(200, 5000, replace = TRUE), ]
  expect_solved(x)
  expect_solved(x, k = 60, self = FALSE)
})

test_that("data of one repeated row has the lowest rows as neighbours", {
  for (value in c(0, 3.7)) expect_solved(matrix(value, 500, 4))
  expect_solved(matrix(1:4, 500, 4, byrow = TRUE), metric = "correlation", near_ties = FALSE)
})

test_that("ties in whole numbers go to the lowest row", {
  withr::local_seed(1)
  expect_solved(as.matrix(expand.grid(1:17, 1:17, 1:17)))
  expect_solved(matrix(sample(0:1, 4500 * 24, replace = TRUE), ncol = 24))
  expect_solved(1e9 + round(gaussian_rows(4500, 4)))
  expect_solved(diag(300))
})

test_that("counts tie under angular metrics without harm", {
  withr::local_seed(1)
  x <- cbind(matrix(rpois(4500 * 18, 0.5), ncol = 18), 0, 1)
  for (metric in c("cosine", "correlation")) expect_solved(x, metric = metric)
})
