# The CPU's k-d tree and inverted index (src/cpu/exact_index/).

used_index <- function(nn) {
  "searching" %in% names(nn$info$phases)
}

by_scan <- function(code) {
  skip_without_hooks()
  withr::with_options(list(warpknn.test.scans_only = TRUE), code)
}

# Like TF-IDF: a few terms in each row, of which the first columns are much the most common. Some
# rows have only rare terms, and some are copies.
text_rows <- function(n, cols, terms) {
  weights <- 1 / (2 + seq_len(cols))
  columns <- c(sample(cols, (n - 20) * terms, TRUE, weights), sample(cols, 20 * terms, TRUE))
  x <- matrix(0, n, cols)
  values <- if (stats::runif(1) < 0.5) sample(3, n * terms, TRUE) else stats::rnorm(n * terms)
  x[cbind(rep(seq_len(n), each = terms), columns)] <- values
  x[sample(c(1:5, 1:(n - 5))), ]
}

coordinate_rows <- function(n, cols, kind) {
  x <- gaussian_rows(n, cols)
  switch(kind,
    towns = 100 + clustered_rows(n, cols, 400, spread = 10, radius = 1e-5),
    grid = round(5000^(1 / cols) * x) + 0.5,
    unscaled = cbind(exp(10 + x[, 1]), sample(18:90, n, TRUE), x),
    copies = x[pmax(sample(n) - 0.7 * n, 1), , drop = FALSE],
    outlier = rbind(1e30, 1e-20 * x[-1, , drop = FALSE])
  )
}

# Both a graph and a filtered search must equal the oracle's, and have the bits of a scan.
expect_indexed <- function(data, hold, metric, k, label) {
  x <- hold(data$x)
  n <- nrow(x)
  allowed <- stats::runif(n) < sample(c(1, 0.5), 1)
  calls <- list(
    graph = function() knn_graph(x, k, metric = metric, method = "exact", self = FALSE),
    search = function() {
      knn_search(x, hold(data$queries), k, metric = metric, filter = allowed, method = "exact")
    }
  )
  found <- lapply(calls, function(call) call())
  scanned <- lapply(calls, function(call) by_scan(call()))
  faults <- c(
    graph_faults(found$graph, oracle(data$x, metric, c(1, sample(n, 8), n)), k, FALSE, TRUE),
    search_faults(found$search, search_oracle(data$x, data$queries, metric, allowed), k, TRUE),
    lacking(
      "an exact index" = all(vapply(found, used_index, NA)),
      "a scan to compare with" = !any(vapply(scanned, used_index, NA)),
      "the bits of a scan" = all(mapply(same_graph, found, scanned))
    )
  )
  expect_no_faults(faults, label)
}

test_that("a k-d tree gives the answers of a scan, for coordinates of any kind", {
  skip_without_cpu()
  kinds <- c("towns", "grid", "unscaled", "copies", "outlier")
  for (seed in tested_seeds(1:10)) {
    withr::local_seed(seed)
    withr::local_options(warpknn.device = "cpu", warpknn.test.simd = sample(simd_levels(), 1))
    kind <- kinds[[seed %% 5 + 1]]
    metric <- sample(c("euclidean", "manhattan", if (kind == "unscaled") "cosine"), 1)
    rows <- coordinate_rows(if (kind == "copies") 25000 else 9400 + seed %% 17, sample(3, 1), kind)
    label <- paste("seed", seed, kind, metric)
    expect_indexed(hold_out(rows, 300), identity, metric, sample(c(1, 7, 40), 1), label)
  }
})

test_that("an inverted index gives the answers of a scan, for every metric that keeps zeros", {
  skip_without_cpu()
  metrics <- c("euclidean", "cosine", "inner_product", "manhattan", "hamming")
  for (seed in tested_seeds(1:15)) {
    withr::local_seed(seed)
    withr::local_options(warpknn.device = "cpu", warpknn.test.simd = sample(simd_levels(), 1))
    metric <- metrics[[seed %% 5 + 1]]
    rows <- text_rows(420, 1000 + seed %% 9, terms = sample(c(2, 9), 1))
    label <- paste("seed", seed, metric)
    expect_indexed(hold_out(rows, 20), as_compressed, metric, sample(c(1, 7, 40), 1), label)
  }
})

test_that("\"auto\" takes an exact index where it pays, and only there", {
  skip_without_cpu()
  withr::local_seed(1)
  withr::local_options(warpknn.device = "cpu")
  expect_true(used_index(knn_graph(stats::runif(5000))))
  expect_true(used_index(knn_graph(coordinate_rows(5000, 7, "unscaled"))))
  expect_true(used_index(knn_graph(as_compressed(text_rows(500, 3000, 10)), metric = "cosine")))
  expect_false(used_index(knn_graph(gaussian_rows(5000, 14))))
  expect_false(used_index(knn_graph(as_compressed(count_rows(500, 100, 0.3)))))
  expect_false(used_index(knn_graph(stats::runif(5000), method = "nndescent")))
})

test_that("an index of coordinates builds its tree once, and never returns a removed row", {
  skip_without_cpu()
  withr::local_seed(1)
  withr::local_options(warpknn.device = "cpu")
  x <- coordinate_rows(5000, 2, "towns")
  index <- knn_remove(knn_index(x, degree = 4), 1:100)
  found <- lapply(1:2, function(row) knn_search(index, x[row, ], 5))
  built <- vapply(found, function(nn) "indexing rows" %in% names(nn$info$phases), NA)
  expect_identical(built, c(TRUE, FALSE))
  truth <- search_oracle(x, x[2, , drop = FALSE], allowed = seq_len(5000) > 100)
  expect_no_faults(search_faults(found[[2]], truth, 5), "a single query")
})
