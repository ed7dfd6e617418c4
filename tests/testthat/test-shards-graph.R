skip_if_not_installed("future")

test_that("a failed audit sends rows to more cells, and in the end to exact search", {
  x <- withr::with_seed(1, flat_rows(800, 8))
  exact <- knn_graph(x, 30, method = "exact")
  graph <- function() knn_graph(knn_shards(list(x)), 30, method = "nndescent")
  for_each_device(function(device) {
    # This stands in for a tuning sample that misleads.
    local_constant("probing_losses", c(50, 0.5))
    nn <- graph()
    expect_no_faults(c(graph_faults(nn, oracle(x), 30), recall_faults(nn, exact)), device)
    expect_lt(nn$info$recall, 1)

    local_constant("probing_losses", 50)
    nn <- graph()
    expect_same_graph(nn, exact)
    expect_identical(nn$info$exact_rows, 800L)
  })
})

test_that("an exact graph searches only near lists, and is that of the whole", {
  withr::local_seed(1)
  local_constant("least_ivf_rows", 1000)
  plane <- matrix(sample(60, 4000, TRUE), 2000)
  cases <- list(
    euclidean = plane,
    haversine = cbind(3 * plane[, 1] + 100, 3 * plane[, 2] - 90),
    cosine = flat_rows(2000, 12, rank = 3),
    # Most rows share a list, which is then cut into slices, and some lists have fewer than k.
    manhattan = rbind(plane[1:1990, ], 1e4 * gaussian_rows(10, 2), plane[rep(1, 1000), ])
  )
  for_each_worker_device(function(device) {
    for (metric in names(cases)) {
      x <- cases[[metric]]
      graph <- function(x) knn_graph(x, 5, metric = metric, method = "exact", self = FALSE)
      nn <- graph(knn_shards(cut_rows(x, 1:3)))
      expect_identical(nn$info$cells, 8L)
      expect_no_faults(exact_agreement_faults(nn, graph(x)), paste(metric, device))
    }
    noise <- gaussian_rows(1000, 20)
    nn <- knn_graph(knn_shards(list(noise)), 5, method = "exact")
    expect_identical(nn$info$cells, 0L)
    expect_same_graph(nn, knn_graph(noise, 5, method = "exact"))
  })
})

test_that("rows that a list alone could not be compared with are searched by blocks", {
  withr::local_seed(1)
  local_constant("least_ivf_rows", 1000)
  x <- rbind(1e-30 * gaussian_rows(400, 2), 10 + gaussian_rows(640, 2))[sample(1040), ]
  x[77, ] <- 1
  for_each_worker_device(function(device) {
    expect_same_graph(knn_graph(knn_shards(list(x)), 5), knn_graph(x, 5), device)
    expect_input_error(knn_graph(knn_shards(list(replace(x, 900, NA))), 5), "Row 900, column 1")
  })
})

test_that("a search for many queries probes only near lists, under a filter too", {
  withr::local_seed(1)
  local_constant("least_ivf_rows", 1000)
  places <- cbind(lat = sample(-80:80, 3000, TRUE), lon = sample(-170:170, 3000, TRUE))
  rownames(places) <- paste0("p", 1:3000)
  wide <- hold_out(flat_rows(3000, 12, rank = 3), 1000)
  for_each_worker_device(function(device) {
    for (filter in list(NULL, seq(1, 2000, by = 2))) {
      search <- function(x) {
        knn_search(x, places[2001:3000, 2:1], 4, metric = "haversine", filter = filter)
      }
      nn <- search(knn_shards(cut_rows(places[1:2000, ], 1:3)))
      expect_same_graph(nn, search(places[1:2000, ]), device)
      expect_true("scanning cells" %in% names(nn$info$phases))
    }
    nn <- knn_search(knn_shards(list(wide$x)), knn_shards(list(wide$queries)), 4, recall = 0.95)
    expect_identical(nn$info$method, "cells")
    recalls <- row_recalls(nn, knn_search(wide$x, wide$queries, 4, method = "exact"))
    faults <- search_faults(nn, search_oracle(wide$x, wide$queries), 4)
    expect_no_faults(c(faults, mean_recall_faults(recalls, nn$info$recall, 0.95)), device)
  })
})

test_that("such a search keeps a method that was named, and says if a part was streamed", {
  skip_without_cpu()
  withr::local_seed(1)
  withr::local_options(warpknn.device = "cpu")
  local_constant("least_ivf_rows", 1000)
  x <- clustered_rows(1200, 200, clusters = 16, spread = 10)
  shards <- knn_shards(list(x))
  nn <- knn_search(shards, x, 2, method = cagra(itopk = 32))
  expect_identical(nn$info[c("method", "itopk")], list(method = "cagra", itopk = 32L))

  whole <- knn_search(shards, x, 2, method = "exact")
  expect_false(whole$info$streamed)
  nn <- under_cap(5e5, knn_search(shards, x, 2, method = "exact"))
  expect_true(nn$info$streamed && "scanning cells" %in% names(nn$info$phases))
  expect_same_graph(nn, whole)
})

test_that("a graph of inner products probes the lists of the long rows, and few of them", {
  withr::local_seed(1)
  local_constant("least_ivf_rows", 1000)
  x <- gaussian_rows(3000, 3) * exp(0.3 * stats::rnorm(3000))
  x[1:5, ] <- 0
  graph <- function(x, ...) knn_graph(x, 4, metric = "inner_product", self = FALSE, ...)
  for_each_worker_device(function(device) {
    nn <- graph(knn_shards(list(x)), recall = 0.95)
    expect_identical(nn$info$method, "cells")
    faults <- graph_faults(nn, oracle(x, "inner_product"), 4, self = FALSE)
    expect_no_faults(c(faults, recall_faults(nn, graph(x, method = "exact"), 0.95)), device)
  })
})

test_that("many outliers reach the target by further probes, and are not all solved", {
  withr::local_seed(1)
  local_constant("sample_rows", 256)
  x <- flat_rows(120000, 9, rank = 2)
  remote <- 1:600
  x[remote, ] <- 2 * gaussian_rows(600, 9)
  exact <- knn_search(x, x[remote, ], 4, method = "exact")
  for_each_worker_device(function(device) {
    nn <- knn_graph(knn_shards(list(x)), 4, recall = 0.97)
    expect_gte(mean(nn$dist[remote, -1] <= exact$dist[, 4] * (1 + 1e-6)), 0.97, label = device)
    expect_no_faults(graph_faults(nn, oracle(x, rows = 1:3), 4), device)
    expect_lt(nn$info$exact_rows, 600)
  })
})
