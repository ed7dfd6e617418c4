# The k-d trees and the inverted index (src/cpu/exact_index/, src/cuda/exact_index/).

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

# Rows that share no column are at a cosine distance of exactly 1. A scan rounds that, and so puts
# them in another order.
has_bits_of <- function(nn, scanned) {
  disjoint <- which(nn$info$metric == "cosine" & abs(scanned$dist - 1) < 1e-15)
  scanned$idx[disjoint] <- nn$idx[disjoint]
  scanned$dist[disjoint] <- 1
  same_graph(nn, scanned)
}

# Both a graph and a filtered search must equal the oracle's, and have the bits of a scan.
expect_indexed <- function(data, hold, metric, k, label, allowed = NULL) {
  x <- hold(data$x)
  n <- nrow(x)
  if (is.null(allowed)) allowed <- stats::runif(n) < sample(c(1, 0.5), 1)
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
      "the bits of a scan" = all(mapply(has_bits_of, found, scanned))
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
    n <- if (kind == "copies") rows_needed(18000, 25000) else rows_needed(6400, 9400) + seed %% 17
    rows <- coordinate_rows(n, sample(3, 1), kind)
    label <- paste("seed", seed, kind, metric)
    expect_indexed(hold_out(rows, 300), identity, metric, sample(c(1, 7, 40), 1), label)
  }
})

# A GPU's tree takes any number of columns, and the hook makes it do so whatever that costs.
local_gpu_tree <- function(frame = parent.frame()) {
  skip_without_gpu()
  skip_without_hooks()
  withr::local_options(
    warpknn.device = "cuda", warpknn.test.trees_always = TRUE, .local_envir = frame
  )
}

draw_tree_case <- function(seed) {
  kinds <- c("towns", "grid", "unscaled", "copies", "outlier")
  kind <- kinds[[seed %% 5 + 1]]
  cols <- sample(c(1:3, 1:3, 8, 15:17, 41), 1)
  angular <- if (kind == "unscaled") c("cosine", "correlation")
  n <- if (kind == "copies") 25000 else sample(c(8192, 6000 + sample(4000, 1)), 1)
  queries <- sample(c(1, 300, 2500), 1)
  rows <- coordinate_rows(n + queries, cols, kind)
  if (kind != "towns" && seed %% 2 == 0) rows <- as_single(rows)
  list(
    data = hold_out(rows, queries),
    metric = sample(c("euclidean", "manhattan", angular), 1),
    label = paste("seed", seed, kind, cols, "columns")
  )
}

test_that("a GPU's k-d tree gives the answers of a scan, for any width, k and filter", {
  local_gpu_tree()
  for (seed in tested_seeds(1:30)) {
    withr::local_seed(seed)
    case <- draw_tree_case(seed)
    x <- case$data$x
    filters <- list(TRUE, stats::runif(nrow(x)) < 0.01, rank(x[, 1], ties.method = "first") <= 500)
    allowed <- rep_len(filters[[sample(3, 1)]], nrow(x))
    k <- sample(c(1, 2, 15, 32, 33, 150), 1)
    expect_indexed(case$data, identity, case$metric, k, case$label, allowed)
  }
})

test_that("a GPU's k-d tree finds the rows within a radius that a scan does", {
  local_gpu_tree()
  for (seed in tested_seeds(1:10)) {
    withr::local_seed(seed)
    case <- draw_tree_case(seed)
    x <- utils::tail(unique(case$data$x), 5000)
    if (nrow(x) < 5000) x <- case$data$x[1:5000, , drop = FALSE]
    # This is some pair's very distance, so the boundary is tested too.
    radius <- sort(knn_graph(x, 5, metric = case$metric)$dist[, 5])[[2500]]
    for (queries in list(NULL, case$data$queries)) {
      search <- function() knn_radius(x, radius, queries = queries, metric = case$metric)
      near <- search()
      truth <- search_oracle(x, case$data$queries, case$metric, rows = 1)$distances
      faults <- c(
        if (!is.null(queries)) radius_faults(near, truth, 1, 1e-6),
        lacking(
          "an exact index" = used_index(near),
          "the bits of a scan" = same_graph(near, by_scan(search()))
        )
      )
      expect_no_faults(faults, case$label)
    }
  }
})

test_that("a GPU's k-d tree measures values of any size, and queries that are far away", {
  local_gpu_tree()
  withr::local_seed(1)
  for (unit in c(1e-310, 1e-150, 1e280)) {
    data <- hold_out(unit * coordinate_rows(5050, 3, "grid"), 50)
    data$queries[1:10, ] <- data$queries[1:10, ] * 10^(1:10 / 2)
    search <- function() knn_search(data$x, data$queries, 20)
    expect_true(used_index(search()))
    expect_same_graph(search(), by_scan(search()), paste("a tree and a scan at", unit))
  }
})

test_that("a GPU's k-d tree ranks a tight cluster for rows that are far from it", {
  local_gpu_tree()
  withr::local_seed(1)
  for (metric in c("euclidean", "manhattan")) {
    x <- cbind(rep(c(0, 1e6, 3e6), c(6000, 3, 40)), gaussian_rows(6043, 12))
    data <- list(x = x, queries = x[5990:6043, ] + 0.1)
    expect_indexed(data, identity, metric, 50, metric)
  }
})

test_that("a GPU takes its k-d tree where it pays, and only there", {
  skip_without_gpu()
  withr::local_seed(1)
  withr::local_options(warpknn.device = "cuda")
  towns <- coordinate_rows(2e5, 2, "towns")
  expect_true(used_index(knn_graph(towns)))
  expect_true(used_index(knn_search(towns, towns[1:20000, ])))
  expect_true(used_index(knn_radius(towns, 1e-7)))
  expect_true(used_index(knn_graph(coordinate_rows(1e5, 7, "unscaled"))))
  expect_false(used_index(knn_search(gaussian_rows(1e5, 2), c(0, 0))))
  expect_true(used_index(knn_graph(gaussian_rows(2e5, 3))))
  expect_false(used_index(knn_graph(gaussian_rows(1e5, 12))))
  expect_false(used_index(knn_graph(towns[1:5000, ], metric = "hamming")))
  expect_false(used_index(knn_graph(stats::runif(5000), method = "nndescent")))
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
  withr::local_seed(1)
  x <- coordinate_rows(5000, 2, "towns")
  truth <- search_oracle(x, x[c(2, 2), ], allowed = seq_len(5000) > 100)
  for (device in available_devices()) {
    withr::local_options(warpknn.device = device)
    index <- knn_remove(knn_index(x, degree = 4), 1:100)
    # A GPU answers a single query by a scan.
    found <- lapply(1:2, function(row) knn_search(index, x[c(row, row), ], 5))
    built <- vapply(found, function(nn) "indexing rows" %in% names(nn$info$phases), NA)
    expect_identical(built, c(TRUE, FALSE))
    expect_no_faults(search_faults(found[[2]], truth, 5), device)
  }
})
