test_that("an outlier is found by a query equal to it", {
  withr::local_seed(1)
  x <- rbind(gaussian_rows(5000, 16), 40 * gaussian_rows(5, 16))
  for_each_device(function(device) {
    index <- knn_index(x)
    expect_reachable(index, device)
    queries <- x[5001:5005, ]
    for (nn in expect_searches(index, queries, index_oracle(index, x, queries))) {
      expect_equal(nn$idx[, 1], 5001:5005)
    }
    expect_equal(knn_search(index, queries, k = 1, method = "cagra")$idx[, 1], 5001:5005)
  })
})

test_that("every row is reachable, whatever the data and the degree, and after additions", {
  withr::local_seed(1)
  sets <- list(
    copies = gaussian_rows(6, 4)[sample(6, 600, replace = TRUE), ],
    outliers = gaussian_rows(600, 6) * 10^c(rep(0, 570), 1:30 / 3),
    islands = clustered_rows(900, 6, clusters = 30, spread = 1000),
    hubs = gaussian_rows(600, 64) * c(rep(0.01, 3), rep(1, 597))
  )
  for_each_device(function(device) {
    for (name in names(sets)) {
      x <- sets[[name]]
      for (degree in if (device == "cuda") c(1, 2, 3, 8) else c(1, 3)) {
        label <- paste(name, "at degree", degree, "on", device)
        index <- knn_index(x, degree = degree)
        expect_reachable(index, label)
        expect_reachable(knn_add(index, rbind(x[1:40, ], x[1:40, ] + 1e5)), label)
      }
    }
  })
})

test_that("islands are reachable even if they outnumber the entries", {
  withr::local_seed(1)
  centres <- 1000 * gaussian_rows(1300, 3)
  for (island in list(rep(1:1300, each = 3), rep(1:1300, times = 3))) {
    x <- centres[island, ] + 0.01 * gaussian_rows(3900, 3)
    for_each_device(function(device) {
      index <- knn_index(x, degree = 2, intermediate_degree = 2)
      expect_lte(length(index$entries), 1024)
      expect_reachable(index, device)
    })
  }
})

test_that("a walk finds the island of each query", {
  withr::local_seed(1)
  data <- hold_out(clustered_rows(6300, 8, clusters = 100, spread = 100), 300)
  expect_found(data$x, data$queries, k = 10, degree = 16)
})

test_that("the check of reachability notices a row that nothing lists", {
  index <- list(degree = 1L, edges = c(1L, 0L, 0L, 2L), entries = 0L)
  expect_equal(unreachable_rows(index), 3:4)
})

test_that("a cluster that the cells cut in two stays one in the graph", {
  withr::local_seed(1)
  data <- hold_out(6 * diag(12)[sample(10, 6500, replace = TRUE), ] + gaussian_rows(6500, 12), 500)
  for_each_device(function(device) {
    index <- knn_index(data$x, degree = 24)
    nn <- knn_search(index, data$queries, method = cagra(itopk = 64))
    expect_gt(search_recall(nn, knn_search(index, data$queries, method = "exact")), 0.997)
  })
})
