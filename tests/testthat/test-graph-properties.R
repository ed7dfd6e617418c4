random_data <- function(n, d) {
  x <- switch(sample(5, 1),
    gaussian_rows(n, d),
    round(3 * gaussian_rows(n, d)),
    clustered_rows(n, d, clusters = 5, spread = 10^runif(1, 0, 6)),
    matrix(rcauchy(n * d), n),
    gaussian_rows(n, d)[sample(ceiling(n / 4), n, replace = TRUE), , drop = FALSE]
  )
  2^sample(-300:300, 1) * (x + sample(c(0, 100), 1))
}

test_that("random data, shapes and arguments give sound graphs", {
  for (seed in 1:40) {
    withr::local_seed(seed)
    n <- ceiling(2^runif(1, 1, 10.5))
    x <- random_data(n, ceiling(2^runif(1, -1, 7)))
    has_directions <- all(rowSums(x != x[, 1]) > 0)
    metric <- if (has_directions) sample(c("euclidean", "cosine", "correlation"), 1)
    expect_solved(
      x,
      k = sample(min(n - 1, 70), 1),
      metric = metric %||% "euclidean",
      self = runif(1) < 0.5,
      near_ties = TRUE,
      seed = seed,
      threads = sample(2, 1)
    )
  }
})

test_that("permuting the rows permutes the exact graph", {
  withr::local_seed(1)
  x <- gaussian_rows(5000, 9)
  order <- sample(5000)
  for_each_backend(function(backend) {
    nn <- knn_graph(x, method = "exact")
    permuted <- knn_graph(x[order, ], method = "exact")
    expect_true(all(order[permuted$idx] == nn$idx[order, ]), label = backend)
  })
})

test_that("an exact graph does not depend on the seed, and begins a wider one", {
  withr::local_seed(1)
  x <- round(4 * gaussian_rows(5000, 6))
  for_each_backend(function(backend) {
    wide <- knn_graph(x, 40, method = "exact", seed = 1)
    expect_same_graph(knn_trim(wide, 7), knn_graph(x, 7, method = "exact", seed = -2), backend)
  })
})
