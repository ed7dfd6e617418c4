# Whole metres on a map, which are floats one apart.
map_grid <- function() {
  unname(as.matrix(expand.grid(500000 + 0:24, 9000000 + 0:24)))
}

test_that("an index of floats answers queries that are not floats as its data does", {
  withr::local_seed(1)
  x <- map_grid()
  queries <- x[sample(625, 60), ] + runif(120)
  for_each_device(function(device) {
    for (metric in c(all_metrics[-3], "manhattan", "hamming")) {
      for (form in list(identity, as_compressed)) {
        index <- knn_index(form(x), metric = metric, degree = 8)
        expect_true(is_single(index))
        plain <- knn_search(x, queries, metric = metric, method = "exact")
        expect_equal(knn_search(index, form(queries), recall = 1)$dist, plain$dist)
      }
    }
    near <- knn_radius(knn_index(x, degree = 8), 1.5, queries = queries)
    expect_identical(near$idx, knn_radius(x, 1.5, queries = queries)$idx)
  })
})

test_that("a few rows that are not floats are kept apart, whether built or added", {
  withr::local_seed(1)
  close <- round(cbind(500100 + runif(20), 9000100 + runif(20)), 2)
  x <- rbind(map_grid(), close)
  for_each_device(function(device) {
    plain <- knn_search(x, close, recall = 1)
    for (form in list(identity, as_compressed)) {
      built <- knn_index(form(x), degree = 8)
      expect_same_graph(knn_search(built, close, recall = 1), plain)
      added <- knn_add(knn_index(form(map_grid()), degree = 8), close)
      expect_same_graph(knn_search(added, close, recall = 1), plain)
    }
  })
})

test_that("an index of floats takes queries that no float can hold", {
  for_each_device(function(device) {
    for (metric in c("euclidean", "manhattan")) {
      tiny <- knn_search(knn_index(0:3, metric = metric), 1e-200, k = 1)
      expect_equal(tiny$dist[[1]] / 1e-200, 1)
      huge <- knn_search(knn_index(2^(124:127), metric = metric), 1e40, k = 1)
      expect_equal(c(huge$idx, huge$dist), c(4, 1e40 - 2^127))
    }
  })
})

test_that("only an index that was asked for single precision rounds the rows that are added", {
  for_each_device(function(device) {
    distance <- function(precision) {
      index <- knn_add(reloaded(knn_index(1:5, precision = precision)), 0.1)
      knn_search(index, 0.1, k = 1)$dist[[1]]
    }
    expect_identical(c(distance("auto"), distance("double")), c(0, 0))
    expect_equal(distance("single") / abs(as_single(0.1) - 0.1), 1)
    expect_equal(knn_search(knn_add(knn_index(1:5), 1e100), 9e99, k = 1)$idx[[1]], 6)
    single <- knn_index(1:5, precision = "single")
    expect_input_error(knn_add(single, c(1, 1e100)), "Row 2 is too large")
  })
})
