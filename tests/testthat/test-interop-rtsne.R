test_that("Rtsne gets three times the perplexity in neighbours, without self, from any route", {
  withr::local_seed(1)
  x <- gaussian_rows(500, 10)
  graphs <- c(expect_solved(x, k = 91), expect_solved(x, k = 100, self = FALSE))
  for (nn in graphs) {
    columns <- 1:90 + nn$info$self
    expect_identical(
      as_rtsne(nn),
      list(index = nn$idx[, columns], distance = nn$dist[, columns], perplexity = 30)
    )
    expect_false(any(as_rtsne(nn)$index == 1:500))
  }
  expect_equal(ncol(as_rtsne(nn, perplexity = 2.5)$index), 7)
})

test_that("the embedding is the one that Rtsne makes from its own search", {
  skip_if_not_installed("Rtsne")
  withr::local_seed(1)
  x <- Rtsne::normalize_input(gaussian_rows(200, 5))
  settings <- list(Y_init = gaussian_rows(200, 2), max_iter = 10)
  ours <- do.call(Rtsne::Rtsne_neighbors, c(as_rtsne(knn_graph(x, 91)), settings))
  theirs <- do.call(Rtsne::Rtsne, c(list(x, pca = FALSE, normalize = FALSE), settings))
  expect_equal(ours$Y, theirs$Y, tolerance = 1e-6)
})

test_that("too narrow a graph, or too few rows, is an error with its cure", {
  expect_input_error(as_rtsne(knn_graph(1:500, 89, self = FALSE)), "k = 90")
  expect_input_error(as_rtsne(list()), "`nn`")
  expect_snapshot(error = TRUE, {
    as_rtsne(knn_graph(1:500, 90))
    as_rtsne(knn_graph(1:50, 50))
    as_rtsne(line_graph(), perplexity = 0)
  })
})
