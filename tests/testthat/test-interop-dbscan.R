skip_if_not_installed("dbscan")

# Older versions of dbscan do not record the metric.
expect_same_fields <- function(ours, theirs) {
  testthat::expect_identical(class(ours), class(theirs))
  testthat::expect_equal(unclass(ours)[names(theirs)], unclass(theirs), tolerance = 1e-12)
}

test_that("a graph is dbscan's kNN, and gives its clusters", {
  x <- named_rows()
  with_and_without_self(x, 12, function(nn) {
    knn <- as_dbscan(nn)
    expect_same_fields(knn, dbscan::kNN(x, 12))
    expect_same_fields(dbscan::kNN(knn, 5), dbscan::kNN(x, 5))
    expect_equal(dbscan::kNNdist(knn, 12), dbscan::kNNdist(x, 12))
    expect_equal(dbscan::jpclust(knn, 12, kt = 6)$cluster, dbscan::jpclust(x, 12, kt = 6)$cluster)
    clusters <- dbscan::sNNclust(knn, 12, eps = 4, minPts = 6)$cluster
    expect_gt(max(clusters), 1)
    expect_equal(clusters, dbscan::sNNclust(x, 12, eps = 4, minPts = 6)$cluster)
  })
})

test_that("a radius result is dbscan's frNN, and gives its clusters", {
  # A grid has copies, ties, and pairs at exactly the radius.
  grid <- withr::with_seed(1, matrix(sample(40, 600, replace = TRUE), 300))
  for_each_device(function(device) {
    for (x in list(named_rows(), grid)) {
      near <- as_dbscan(knn_radius(x, 2))
      expect_same_fields(near, dbscan::frNN(x, 2))
      clusters <- dbscan::dbscan(near, minPts = 4)$cluster
      expect_true(max(clusters) > 1 && any(clusters == 0))
      expect_equal(clusters, dbscan::dbscan(x, eps = 2, minPts = 4)$cluster)
    }
  })
})

test_that("a search is dbscan's kNN of queries, which gives distances but no clusters", {
  x <- named_rows()
  for_each_device(function(device) {
    for (queries in list(x[1:20, ] + 0.1, x[300:1, ], rbind(x, x) + 0.1)) {
      knn <- as_dbscan(knn_search(x, queries, 5))
      theirs <- dbscan::kNN(x, 5, query = queries)
      expect_identical(class(knn), c("warpknn_query_knn", class(theirs)))
      expect_equal(unclass(knn)[names(theirs)], unclass(theirs), tolerance = 1e-12)
      expect_equal(dbscan::kNNdist(knn, 3), theirs$dist[, 3])
      expect_identical(dbscan::adjacencylist(knn), dbscan::adjacencylist(theirs))

      expect_input_error(dbscan::jpclust(knn, 5, kt = 2), "neighbours of queries")
      expect_input_error(dbscan::sNNclust(knn, 5, eps = 2, minPts = 3), "neighbours of queries")
      expect_input_error(dbscan::sNN(dbscan::kNN(knn, 3)), "neighbours of queries")
      expect_input_error(dbscan::comps(knn), "neighbours of queries")
    }
  })
})

test_that("a radius search for queries is refused, even for as many as there are rows", {
  x <- named_rows()
  for_each_device(function(device) {
    for (queries in list(x[300:1, ], x, x[1:20, ])) {
      expect_input_error(as_dbscan(knn_radius(x, 2, queries = queries)), "neighbours of queries")
    }
  })
})

test_that("the metric is recorded, padding is dropped, and no neighbours is an error", {
  expect_equal(as_dbscan(knn_graph(named_rows(), 3, metric = "cosine"))$metric, "cosine")
  filtered <- as_dbscan(line_search(filter = c(1, 5)))
  expect_equal(filtered$k, 2)
  expect_equal(unname(filtered$id), rbind(c(1, 5), c(1, 5)))
  expect_input_error(as_dbscan(line_search(filter = integer())), "filter")
  expect_input_error(as_dbscan(line_graph(k = 1)), "k = 2")
})

test_that("a radius of inner products is refused, since dbscan counts a row as near itself", {
  expect_input_error(as_dbscan(knn_radius(1:5, 1, metric = "inner_product")), "inner products")
})

test_that("a search for no queries is an empty kNN", {
  expect_equal(dim(as_dbscan(knn_search(diag(3), diag(3)[0, ], k = 2))$id), c(0, 2))
})
