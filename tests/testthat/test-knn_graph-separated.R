# Rows that are far closer to their neighbours than to the centre
# (src/core/verbs/separated_graph.h). At these sizes a GPU searches them by its k-d tree, unless it
# is held to scans.

# As `for_each_device()`, without k-d trees.
for_each_scanning_device <- function(f) {
  if (tests_gpu()) skip_without_hooks()
  withr::local_options(warpknn.test.scans_only = TRUE)
  for_each_device(f)
}

# One scale would leave every row of these to brute force, which `direct_rows` would show.
separated_rows <- function(n, cols, kind) {
  x <- flat_rows(n, cols, rank = 4)
  dates <- 1.7e9 + 86400 * c(0, 30, 400)
  switch(kind,
    dates = cbind(x, sample(dates, n, TRUE, prob = c(8, 3, 1))),
    sorted = cbind(sort(sample(dates, n, TRUE)), x),
    far = clustered_rows(n, cols, clusters = 7, spread = 1e4),
    nested = cbind(sample(c(-1e12, 1e12), n, TRUE), x, sample(c(0, 1e6), n, TRUE)),
    ties = cbind(round(x), sample(c(0, 1e7), n, TRUE))
  )
}

test_that("each cluster is searched at its own scale, and gets the exact answer", {
  kinds <- c("dates", "sorted", "far", "nested", "ties")
  for (seed in tested_seeds(1:5)) {
    withr::local_seed(seed)
    kind <- kinds[[seed %% 5 + 1]]
    x <- separated_rows(4400, 12, kind)
    metric <- sample(c("euclidean", "manhattan"), 1)
    k <- sample(c(2, 15, 40), 1)
    self <- stats::runif(1) < 0.5
    truth <- oracle(x, metric, sample(nrow(x), 60))
    for_each_device(function(device) {
      nn <- knn_graph(x, k, metric = metric, method = "exact", self = self)
      faults <- c(
        graph_faults(nn, truth, k, self),
        lacking("few rows in double" = nn$info$direct_rows < 100)
      )
      expect_no_faults(faults, paste(device, "seed", seed, kind, metric))
    })
  }
})

test_that("so are many clusters, and the rows along a wide column, in any metric", {
  metrics <- c("euclidean", "cosine", "manhattan", "correlation")
  for (seed in tested_seeds(1:10)) {
    withr::local_seed(seed)
    kind <- names(close_row_makers)[[seed %% 5 + 1]]
    metric <- metrics[[seed %% 4 + 1]]
    x <- close_row_makers[[kind]](gaussian_rows(6000, sample(17:24, 1)))
    k <- sample(c(2, 15, 40), 1)
    truth <- oracle(x, metric, c(sample(60, 10), 60 + sample(5940, 20)))
    for_each_scanning_device(function(device) {
      nn <- knn_graph(x, k, metric = metric, method = "exact")
      faults <- c(
        graph_faults(nn, truth, k, near_ties = TRUE),
        lacking("few rows in double" = nn$info$direct_rows < 600)
      )
      expect_no_faults(faults, paste(device, "seed", seed, kind, metric))
    })
  }
})

test_that("every row near the border of a part finds its neighbours beyond it", {
  withr::local_seed(1)
  # The rows thin out towards the borders, so that margins there fall short of the neighbours.
  x <- cbind(matrix(stats::rlnorm(12000, 6, 2.5), ncol = 2), gaussian_rows(6000, 16))
  for (metric in c("euclidean", "manhattan")) {
    for_each_scanning_device(function(device) {
      nn <- knn_graph(x, 30, metric = metric, method = "exact", self = FALSE)
      searched <- knn_search(x, x, 31, metric = metric, method = "exact")
      expect_identical(nn$idx, searched$idx[, -1], label = paste(metric, device))
      expect_identical(nn$dist, searched$dist[, -1], label = paste(metric, device))
    })
  }
})

test_that("a GPU needs no brute force for hundreds of tight clusters, in any width or metric", {
  skip_without_gpu()
  withr::local_seed(1)
  withr::local_options(warpknn.device = "cuda")
  for (metric in c("euclidean", "manhattan", "cosine")) {
    x <- clustered_rows(80000, sample(20:70, 1), clusters = 200, spread = 1e4)
    nn <- knn_graph(x, metric = metric)
    faults <- c(
      graph_faults(nn, oracle(x, metric, sample(nrow(x), 8)), 15),
      lacking("no rows in double" = nn$info$direct_rows == 0)
    )
    expect_no_faults(faults, metric)
  }
})

test_that("rows in a gap find their neighbours on both sides of it", {
  withr::local_seed(1)
  x <- cbind(rep(c(0, 1e6), each = 2100), gaussian_rows(4200, 10))
  # Too few to be sampled, they lie midway between the clusters.
  strays <- c(60, 1060, 2060, 3060)
  x[strays, 1] <- 5e5 + c(-2, -1, 1, 2)
  truth <- oracle(x, rows = c(strays, 1, 4200))
  for_each_device(function(device) {
    nn <- knn_graph(x, 6, method = "exact")
    expect_lt(nn$info$direct_rows, 100)
    expect_setequal(nn$idx[strays[[1]], 1:4], strays)
    expect_no_faults(graph_faults(nn, truth, 6), device)
  })
})

test_that("a cluster with fewer than k rows takes the rest from the others", {
  withr::local_seed(1)
  # The small cluster is mixed in, so that it draws the centre away from the large one.
  small <- round(seq(1, 2050, length.out = 150))
  x <- cbind(replace(numeric(2050), small, 1e6), gaussian_rows(2050, 10))
  truth <- oracle(x, rows = c(2:6, small[1:10]))
  for_each_scanning_device(function(device) {
    for (k in 150:151) {
      nn <- knn_graph(x, k, method = "exact")
      expect_lt(nn$info$direct_rows, 100)
      expect_no_faults(graph_faults(nn, truth, k), device)
    }
  })
})

test_that("large clusters are searched approximately, and the recall is that of all the rows", {
  skip_without_cpu()
  withr::local_seed(1)
  withr::local_options(warpknn.device = "cpu")
  x <- cbind(rep(c(0, 1e8), c(30000, 3000)), flat_rows(33000, 40, rank = 12))
  nn <- knn_graph(x, recall = 0.9)
  expect_identical(nn$info$method, "nndescent")
  expect_gte(nn$info$exact_rows, 3000)
  expect_lt(nn$info$exact_rows, 6000)
  expect_no_faults(recall_faults(nn, knn_graph(x, method = "exact"), 0.9), "two clusters")
})

test_that("the CPU also separates the rows of NN-descent, and rows that do not fit", {
  skip_without_cpu()
  withr::local_options(warpknn.device = "cpu")
  for (seed in tested_seeds(1:3)) {
    withr::local_seed(seed)
    # The rows along a uniform column are too few here to be close.
    kind <- setdiff(names(close_row_makers), "uniform")[[seed %% 4 + 1]]
    metric <- c("manhattan", "euclidean")[[seed %% 2 + 1]]
    x <- close_row_makers[[kind]](flat_rows(4000, 40, rank = 4))
    streamed <- withr::with_options(
      list(warpknn.cpu_memory = 2e6), knn_graph(x, 5, metric = metric, method = "exact")
    )
    descended <- knn_graph(x, 5, metric = metric, method = "nndescent")
    faults <- c(
      graph_faults(streamed, oracle(x, metric, sample(nrow(x), 20)), 5, near_ties = TRUE),
      recall_faults(descended, streamed),
      route_faults(descended, "nndescent"),
      lacking(
        "streaming" = streamed$info$streamed,
        # An exact graph that is streamed whole has no cells.
        "parts that fit" = streamed$info$cells > 0,
        "few rows in double" = max(streamed$info$direct_rows, descended$info$direct_rows) < 400
      )
    )
    expect_no_faults(faults, paste("seed", seed, kind, metric))
  }
})

test_that("a bad value in a cluster is named by its row among all the rows", {
  withr::local_seed(1)
  x <- separated_rows(2500, 10, "sorted")
  for_each_device(function(device) {
    for (col in c(1, 7)) {
      expect_input_error(
        knn_graph(replace(x, cbind(2401, col), NA)), paste("Row 2401, column", col, "is NA")
      )
    }
  })
})
