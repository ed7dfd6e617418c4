# Batches among rows that are far closer to their neighbours than to the centre
# (src/core/verbs/separated_search.cpp). Only the CPU divides these, since a GPU has its k-d tree.

# A batch this small has no IVF lists, so only the balls take time for clustering.
division_faults <- function(nn) {
  lacking("a division" = nn$info$device != "cpu" || "clustering" %in% names(nn$info$phases))
}

# The neighbours that batches too small to divide plain data find.
undivided_search <- function(x, queries, ...) {
  batches <- split(seq_len(nrow(queries)), seq_len(nrow(queries)) %/% 125)
  found <- lapply(batches, function(rows) knn_search(x, queries[rows, , drop = FALSE], ...))
  lapply(c(idx = "idx", dist = "dist"), function(part) do.call(rbind, lapply(found, `[[`, part)))
}

# Close rows, and `count` queries. The first 200 lie at all stages of the way from one row to
# another, and so cross the shells.
close_search_case <- function(seed, rows, count) {
  kind <- names(close_row_makers)[[seed %% 5 + 1]]
  metric <- c("euclidean", "cosine", "manhattan", "correlation")[[seed %% 4 + 1]]
  data <- hold_out(close_row_makers[[kind]](gaussian_rows(rows + count, sample(17:24, 1))), count)
  way <- 10^seq(-4, 0.3, length.out = 200)
  data$queries[1:200, ] <- (1 - way) * data$queries[1:200, ] + way * data$x[101:300, ]
  c(data, list(
    metric = metric, k = sample(c(1, 15, 40), 1), label = paste("seed", seed, kind, metric),
    checked = c(seq(1, 200, by = 20), count - 2:0)
  ))
}

test_that("queries within, between and beyond close rows get the exact answer", {
  for (seed in tested_seeds(1:6)) {
    withr::local_seed(seed)
    case <- close_search_case(seed, 4000, 4000)
    # Every other seed has a filter, which passes few of the first rows.
    filter <- if (seed %% 2 == 0) which(stats::runif(4000) < seq(0, 2, length.out = 4000))
    allowed <- is.null(filter) | seq_len(4000) %in% filter
    truth <- search_oracle(case$x, case$queries, case$metric, allowed, case$checked)
    for_each_device(function(device) {
      search <- function(f) f(case$x, case$queries, case$k, metric = case$metric, filter = filter)
      nn <- search(knn_search)
      faults <- c(search_faults(nn, truth, case$k, near_ties = TRUE), division_faults(nn))
      if (nn$info$device == "cpu") {
        is_same <- same_graph(nn, search(undivided_search))
        faults <- c(faults, lacking("the undivided answer" = is_same))
      }
      expect_no_faults(faults, paste(device, case$label))
    })
  }
})

test_that("a small batch does not divide rows of which few pairs are close", {
  skip_without_cpu()
  withr::local_seed(1)
  x <- gaussian_rows(20130, 20)
  x[, 1] <- 1e4 * x[, 1]
  data <- hold_out(x, 130)
  nn <- knn_search(data$x, data$queries, 10, device = "cpu")
  expect_no_faults(search_faults(nn, search_oracle(data$x, data$queries, rows = 130), 10), "cpu")
  expect_false("clustering" %in% names(nn$info$phases))
})

test_that("a small batch is exact among close rows, filtered or streamed too", {
  withr::local_seed(1)
  # The zeros are copies, which no ball can tell apart.
  data <- hold_out(clustered_rows(2600, 20, clusters = 4, spread = 1e7), 600)
  data$x[1:200, ] <- 0
  checked <- c(1:9, 600)
  truth <- search_oracle(data$x, data$queries, rows = checked)
  # The filter leaves some clusters without a row.
  allowed <- data$x[, 1] > stats::median(data$x[, 1])
  filtered <- search_oracle(data$x, data$queries, allowed = allowed, rows = checked)
  for_each_device(function(device) {
    nn <- knn_search(data$x, data$queries, 10)
    expect_no_faults(c(search_faults(nn, truth, 10), division_faults(nn)), device)
    nn <- knn_search(data$x, data$queries, 10, filter = which(allowed))
    expect_no_faults(c(search_faults(nn, filtered, 10), division_faults(nn)), device)
  })

  skip_without_cpu()
  withr::local_options(warpknn.device = "cpu")
  streamed <- withr::with_options(
    list(warpknn.cpu_memory = 4e5), knn_search(data$x, data$queries, 10)
  )
  expect_true(streamed$info$streamed)
  expect_no_faults(c(search_faults(streamed, truth, 10), division_faults(streamed)), "streamed")
})

test_that("a large group divides its own rows", {
  withr::local_seed(1)
  data <- hold_out(clustered_rows(7000, 20, clusters = 4, spread = 1e7), 900)
  group <- rep(1:2, c(100, 6000))
  truth <- search_oracle(data$x, data$queries, allowed = group == 2, rows = c(1:9, 900))
  for_each_device(function(device) {
    nn <- knn_search(data$x, data$queries, 10, group = group, query_group = rep(2L, 900))
    expect_no_faults(c(search_faults(nn, truth, 10), division_faults(nn)), device)
  })
})

test_that("a query in a cluster of fewer than k rows takes the rest from the others", {
  withr::local_seed(1)
  x <- cbind(rep(c(0, 1e6, 0, -1e6), c(600, 200, 600, 900)), gaussian_rows(2300, 18))
  queries <- x[seq(1, 2300, by = 2), ] + 0.1
  truth <- search_oracle(x, queries, rows = c(1, 310, 390, 1150))
  for_each_device(function(device) {
    for (k in 200:201) {
      nn <- knn_search(x, queries, k)
      expect_no_faults(c(search_faults(nn, truth, k), division_faults(nn)), paste(device, k))
    }
  })
})

test_that("a bad value is named by its place, even in a cluster that has no query", {
  withr::local_seed(1)
  x <- cbind(rep(c(0, 1e6, 2e6), each = 700), gaussian_rows(2100, 18))
  queries <- x[1:1000, ]
  for_each_device(function(device) {
    expect_input_error(knn_search(replace(x, cbind(2001, 7), NA), queries), "Row 2001, column 7")
    expect_input_error(knn_search(x, replace(queries, cbind(290, 3), Inf)), "Row 290, column 3")
  })
})

test_that("large batches are searched approximately, and the recall is that of all the queries", {
  skip_without_cpu()
  withr::local_seed(1)
  withr::local_options(warpknn.device = "cpu")
  x <- cbind(rep(c(1e8, 0, 1e8), c(12000, 26000, 500)), flat_rows(38500, 20, rank = 8))
  data <- hold_out(x, 6500)
  nn <- knn_search(data$x, data$queries, recall = 0.9)
  expect_identical(nn$info$method, "cells")
  expect_gte(nn$info$exact_rows, 500)
  exact <- knn_search(data$x, data$queries, method = "exact")
  expect_no_faults(search_recall_faults(nn, exact, 0.9), "two clusters")
})

test_that("an index keeps its parts for any batch, and its rows keep their numbers", {
  for (seed in tested_seeds(c(3, 4, 10))) {
    withr::local_seed(seed)
    case <- close_search_case(seed, 2000, 300)
    live <- seq_len(2000) %% 10 != 1
    allowed <- live & stats::runif(2000) < 0.7
    oracle_of <- function(rows) search_oracle(case$x, case$queries, case$metric, rows, case$checked)
    truth <- oracle_of(live)
    filtered <- oracle_of(allowed)
    index <- knn_remove(knn_index(case$x, metric = case$metric, degree = 4), which(!live))
    for_each_device(function(device) {
      search <- function(queries, ...) knn_search(index, queries, case$k, method = "exact", ...)
      nn <- search(case$queries)
      faults <- c(
        search_faults(nn, truth, case$k, near_ties = TRUE),
        division_faults(nn),
        search_faults(search(case$queries, filter = which(allowed)), filtered, case$k, TRUE),
        lacking("one query's answer" = search(case$queries[300, ])$idx == nn$idx[300, ])
      )
      expect_no_faults(faults, paste(device, case$label))
    })
  }
})

test_that("rows whose parts find no room beside them are searched undivided", {
  skip_without_cpu()
  withr::local_seed(1)
  withr::local_options(warpknn.device = "cpu")
  data <- hold_out(clustered_rows(1000, 20, clusters = 2, spread = 1e7), 300)
  truth <- search_oracle(data$x, data$queries, rows = c(1:9, 300))
  index <- knn_index(data$x, degree = 4)
  knn_release(index)
  withr::local_options(warpknn.cpu_memory = 2e5)
  nn <- knn_search(index, data$queries, 10, method = "exact")
  expect_no_faults(c(search_faults(nn, truth, 10), division_faults(nn)), "a low cap")
})

test_that("an index of close rows has edges that a beam search can follow", {
  skip_without_cpu()
  withr::local_seed(1)
  withr::local_options(warpknn.device = "cpu")
  data <- hold_out(cbind(sample(c(0, 1e9, 3e9), 7000, TRUE), flat_rows(7000, 20, rank = 4)), 1000)
  index <- knn_index(data$x, degree = 16)
  nn <- knn_search(index, data$queries, 10, method = cagra(itopk = 32))
  expect_lt(nn$info$exact_rows, 100)
  exact <- knn_search(data$x, data$queries, 10, method = "exact")
  expect_no_faults(search_recall_faults(nn, exact, 0.95), "a short queue")

  # This filter leaves the queries of one cluster no row near, and the others few.
  filter <- which(data$x[, 1] > 0 & data$x[, 2] > 0)
  nn <- knn_search(index, data$queries, 10, method = "cagra", filter = filter)
  expect_gt(nn$info$exact_rows, 300)
  exact <- knn_search(data$x, data$queries, 10, method = "exact", filter = filter)
  expect_no_faults(search_recall_faults(nn, exact), "a filter")
})
