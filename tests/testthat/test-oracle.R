test_that("the oracle agrees with R's own distances", {
  withr::local_seed(1)
  x <- gaussian_rows(30, 5)
  unit <- x / sqrt(rowSums(x^2))
  expect_equal(oracle(x)$distances, as.matrix(dist(x)), ignore_attr = TRUE)
  expect_equal(oracle(x, "cosine")$distances, 1 - tcrossprod(unit))
  expect_equal(oracle(x, "correlation")$distances, 1 - cor(t(x)))
})

test_that("the checks notice each way in which a graph can be wrong", {
  x <- matrix(c(0, 1, 2, 4, 9))
  good <- knn_graph(x, 3, method = "exact")
  faults_with <- function(row, idx, dist) {
    good$idx[row, ] <- as.integer(idx)
    good$dist[row, ] <- dist
    graph_faults(good, oracle(x), k = 3)
  }
  expect_length(faults_with(2, c(2, 1, 3), c(0, 1, 1)), 0)
  expect_equal(faults_with(2, c(2, 1, 6), c(0, 1, 1)), "indices in range")
  expect_equal(faults_with(2, c(2, 1, 3), c(0, 1, NaN)), "finite distances")
  expect_equal(faults_with(2, c(2, 1, 1), c(0, 1, 1)), "no repeats")
  expect_equal(faults_with(2, c(1, 2, 3), c(0, 0, 1)), "self first")
  expect_equal(faults_with(2, c(2, 3, 1), c(0, 1, 1)), "sorted, ties by row")
  expect_equal(faults_with(1, c(1, 3, 2), c(0, 2, 1)), "sorted, ties by row")
  expect_equal(faults_with(1, c(1, 2, 3), c(0, 1, 2.00001)), "true distances")
  expect_equal(faults_with(1, c(1, 2, 4), c(0, 1, 4))[[1]], "the nearest rows")
  expect_equal(faults_with(3, c(3, 2, 4), c(0, 1, 2)), "the lowest of tied rows")

  worse <- good
  worse$dist[1, 3] <- 4
  expect_match(recall_faults(worse, good), "honest", all = FALSE)
})
