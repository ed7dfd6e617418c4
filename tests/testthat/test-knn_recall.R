with_entry <- function(nn, row, column, idx, dist) {
  nn$idx[row, column] <- as.integer(idx)
  nn$dist[row, column] <- dist
  nn
}

test_that("recall is the share of right neighbours, not counting self", {
  truth <- line_graph()
  wrong <- with_entry(truth, 1, 3, idx = 4, dist = 7)
  truths <- list(truth, line_graph(k = 5), line_graph(k = 2, self = FALSE))
  for (truth in c(truths, lapply(truths, `[[`, "idx"))) {
    expect_equal(knn_recall(line_graph(), truth), 1)
    expect_equal(knn_recall(wrong, truth), 0.9)
    expect_equal(knn_recall(knn_trim(wrong, 2, self = FALSE), truth), 0.9)
    expect_equal(knn_recall(line_graph(k = 1), truth), 1)
  }
})

test_that("a tie with the last true neighbour is a hit", {
  truth <- line_graph(c(0, 1, 2, 10), k = 2)
  expect_equal(knn_recall(with_entry(truth, 2, 2, idx = 3, dist = 1 + 9e-7), truth), 1)
  expect_equal(knn_recall(with_entry(truth, 2, 2, idx = 3, dist = 1 + 2e-6), truth), 0.75)
  expect_equal(knn_recall(with_entry(truth, 2, 2, idx = 3, dist = 1), truth$idx), 0.75)
  expect_equal(knn_recall(with_entry(truth, 2, 2, idx = 1, dist = 5), truth), 1)
})

test_that("a matrix may have self anywhere in a row, or nowhere", {
  nn <- line_graph(c(0, 0, 0, 0, 9), k = 3)
  truth <- rbind(c(1, 2, 3), c(1, 2, 3), c(1, 2, 3), c(1, 2, 3), c(5, 1, 2))
  expect_equal(knn_recall(nn, truth), 1)
})

test_that("recall is right across blocks of rows", {
  withr::local_seed(1)
  x <- gaussian_rows(4000, 20)
  exact <- knn_graph(x, 40, method = "exact", device = "cpu")
  rough <- knn_graph(x, 40, method = nn_descent(40, 40, 1, "random"), device = "cpu")
  shared <- vapply(1:4000, function(i) sum(rough$idx[i, -1] %in% exact$idx[i, -1]), numeric(1))
  expect_lt(mean(shared), 38)
  expect_equal(knn_recall(rough, exact$idx), mean(shared) / 39)
})

test_that("a truth that does not match is refused", {
  nn <- line_graph()
  expect_snapshot(error = TRUE, {
    knn_recall(nn, line_graph(k = 2))
    knn_recall(nn, nn$idx[, 1:2])
    knn_recall(nn, nn$idx[1:4, ])
    knn_recall(nn, nn$idx - 1)
    knn_recall(nn, line_graph(1:5, metric = "cosine"))
    knn_recall(nn, list())
  })
})

test_that("distances between other values are not taken for ties", {
  x <- named_rows()
  for_each_device(function(device) {
    truth <- knn_graph(x, 10)
    reduced <- knn_graph(x[, 1:2], 10)
    expect_lt(knn_recall(reduced, truth), 0.5)
    expect_equal(knn_recall(reduced, truth), knn_recall(reduced, truth$idx))

    truth <- knn_search(x, x[1:100, ], 10)
    reordered <- knn_search(x, x[100:1, ], 10)
    expect_equal(knn_recall(reordered, truth), knn_recall(reordered, truth$idx))
  })
})
