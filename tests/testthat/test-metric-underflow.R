# Rows whose first column is 1, and whose others are `unit` times whole numbers: their distances are
# `unit` times those of the whole numbers, and far too small to square.
fine_rows <- function(whole, unit) {
  cbind(1, whole * unit)
}

expect_scaled <- function(found, wanted, unit) {
  testthat::expect_identical(found$idx, wanted$idx)
  testthat::expect_equal(unlist(found$dist) / unit, unlist(wanted$dist), tolerance = 1e-12)
}

# Irregular enough that no two different rows tie, and with a few copies.
whole_rows <- function(n) {
  x <- matrix(sample(1e9, 2 * n), n)
  x[2:4, ] <- x[rep(1, 3), ]
  x
}

test_that("a query far smaller than the rows keeps its distance from a row of zeros", {
  for_each_backend(function(backend) {
    for (metric in c("euclidean", "manhattan")) {
      for (query in c(1e-160, 1e-200, 1e-300, 5e-324)) {
        for (x in list(c(0, 0), c(0, 1), c(0, 1e100))) {
          nn <- knn_search(matrix(x), query, 1, metric = metric)
          expect_identical(c(nn$idx, nn$dist), c(1, query))
          within <- knn_radius(matrix(x), query, queries = query, metric = metric)
          expect_identical(within$dist[[1]], rep(query, sum(x == 0)))
          expect_length(knn_radius(matrix(x), 0, queries = query, metric = metric)$idx[[1]], 0)
        }
      }
    }
  })
})

test_that("differences too small to square are ranked and measured by every verb", {
  withr::local_seed(1)
  whole <- whole_rows(300)
  queries <- rbind(whole[1:5, ], whole_rows(20))
  for_each_device(function(device) {
    for (metric in c("euclidean", "manhattan")) {
      # The squares of the first lose digits, and those of the second vanish.
      for (unit in 2^c(-960, -1010)) {
        x <- fine_rows(whole, unit)
        graph <- knn_graph(whole, 6, metric = metric)
        for (method in c("exact", "nndescent")) {
          expect_scaled(knn_graph(x, 6, metric = metric, method = method), graph, unit)
        }
        sparse <- Matrix::Matrix(x, sparse = TRUE)
        expect_scaled(knn_graph(sparse, 6, metric = metric), graph, unit)

        index <- knn_remove(knn_index(x, metric = metric, precision = "double"), 1)
        expect_scaled(
          knn_search(index, fine_rows(queries, unit), 5, filter = 1:200),
          knn_search(whole, queries, 5, metric = metric, filter = 2:200),
          unit
        )
        for (radius in c(0, 1e8)) {
          expect_scaled(
            knn_radius(x, radius * unit, metric = metric),
            knn_radius(whole, radius, metric = metric),
            unit
          )
        }
        expect_identical(knn_radius(index, 0)$idx[1:3], list(integer(), 3:4, c(2L, 4L)))
      }
    }
  })
})

test_that("a streamed graph keeps differences too small to square", {
  skip_without_cpu()
  withr::local_seed(1)
  whole <- whole_rows(40)
  x <- cbind(rbind(fine_rows(whole, 2^-1010), 5 + gaussian_rows(3000, 3)), matrix(0, 3040, 300))
  withr::local_options(warpknn.cpu_memory = 6e6)
  nn <- knn_graph(x, 4, device = "cpu")
  expect_true(nn$info$streamed)
  first <- list(idx = nn$idx[1:40, ], dist = nn$dist[1:40, ])
  expect_scaled(first, knn_graph(whole, 4, device = "cpu"), 2^-1010)
})

test_that("inner products rank rows and queries of any length", {
  withr::local_seed(1)
  x <- gaussian_rows(200, 3)
  queries <- gaussian_rows(10, 3)
  for_each_backend(function(backend) {
    wanted <- knn_search(x, queries, 3, metric = "inner_product")
    within <- knn_radius(x, -1, queries = queries, metric = "inner_product")
    for (unit in 2^c(-963, -990)) {
      for (side in list(c(unit, 1), c(1, unit))) {
        rows <- x * side[[1]]
        asked <- queries * side[[2]]
        expect_scaled(knn_search(rows, asked, 3, metric = "inner_product"), wanted, unit)
        found <- knn_radius(rows, -unit, queries = asked, metric = "inner_product")
        expect_scaled(found, within, unit)
      }
    }
  })
})

test_that("a row that is only nearly zero or constant is refused as such", {
  x <- rbind(c(1, 2), c(1e-295, 2e-295))
  for_each_device(function(device) {
    for (metric in c("cosine", "correlation")) {
      expect_input_error(knn_graph(x, 1, metric = metric), "within\\s+1e-290")
    }
  })
})
