test_that("a big batch scans the nearest cells of an index, with or without a filter", {
  withr::local_seed(1)
  data <- hold_out(flat_rows(24100, 16), 4100)
  methods <- c("exact", "auto")
  for_each_device(function(device) {
    # No walk of this graph would reach the target.
    index <- knn_index(data$x, degree = 1)
    everyone <- rep(TRUE, 20000)
    for (allowed in list(everyone, runif(20000) < 0.5, data$x[, 1] > 0)) {
      truth <- index_oracle(index, data$x, data$queries, allowed = allowed)
      filter <- if (!all(allowed)) allowed
      results <- expect_searches(index, data$queries, truth, 10, methods, filter = filter)
      if (all(allowed)) {
        expect_equal(results$auto$info$method, "cells")
        expect_gt(results$auto$info$probes, 0)
      }
    }
    thinned <- knn_remove(index, !allowed)
    expect_searches(thinned, data$queries, truth, 10, methods)
  })
})

test_that("a big batch scans the nearest cells of plain data, for every metric", {
  withr::local_seed(1)
  data <- hold_out(flat_rows(24100, 16), 4100)
  for (metric in all_metrics) {
    truth <- search_oracle(data$x, data$queries, metric)
    for_each_device(function(device) {
      nn <- expect_searches(data$x, data$queries, truth, methods = c("exact", "auto"))$auto
      if (metric != "inner_product") expect_equal(nn$info$method, "cells")
      expect_same_graph(knn_search(data$x, data$queries, 15, metric = metric, threads = 1), nn)
    })
  }
})

test_that("cells cope with offsets, copies, tight clusters and stray queries", {
  withr::local_seed(1)
  sets <- list(
    offset = flat_rows(24100, 8, rank = 4) + 1e9,
    copies = gaussian_rows(24100, 4) * (runif(24100) < 0.8),
    whole = round(3 * gaussian_rows(24100, 3)),
    tight = clustered_rows(24100, 6, clusters = 40, spread = 100, radius = 1e-4),
    stray = gaussian_rows(24100, 5) * c(rep(1, 24000), 10^seq(1, 10, length.out = 100))
  )
  for (name in names(sets)) {
    data <- hold_out(sets[[name]], 4100)
    truth <- search_oracle(data$x, data$queries)
    for_each_device(function(device) {
      expect_searches(data$x, data$queries, truth, 15, c("exact", "auto"), name == "stray")
    })
  }
})
