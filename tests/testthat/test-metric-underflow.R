# Rows whose first column is 1, and whose others are `unit` times whole numbers: their distances are
# `unit` times those of the whole numbers, and far too small to square.
fine_rows <- function(whole, unit) {
  cbind(1, whole * unit)
}

expect_scaled <- function(found, wanted, unit) {
  testthat::expect_identical(found$idx, wanted$idx)
  testthat::expect_equal(unlist(found$dist) / unit, unlist(wanted$dist), tolerance = 1e-12)
}

# Rows that are all zero are not scaled, and resolve distances down to 3e-145.
least_resolved <- function(x) {
  if (max(x) == 0) 1e-145 else max(x) * 1e-264
}

expect_underflow <- function(object, rows) {
  pattern <- paste(rows, "within \\de-\\d+ of a row that is not an exact copy.*to zero")
  expect_input_error(object, gsub(" ", "\\s+", pattern, fixed = TRUE))
}

test_that("a query too near to a row of zeros is refused, and any other keeps its distance", {
  for_each_backend(function(backend) {
    for (metric in c("euclidean", "manhattan")) {
      for (query in c(1e-160, 1e-200, 1e-300, 5e-324)) {
        for (x in list(c(0, 0), c(0, 1), c(0, 1e100))) {
          nearest <- function() knn_search(matrix(x), query, 1, metric = metric)
          within <- function(radius) knn_radius(matrix(x), radius, queries = query, metric = metric)
          if (query < least_resolved(x)) {
            expect_underflow(nearest(), "Row 1 is")
            expect_underflow(within(query), "Row 1 is")
            expect_underflow(within(0), "Row 1 is")
          } else {
            expect_identical(c(nearest()$idx, nearest()$dist), c(1, query))
            expect_identical(within(query)$dist[[1]], rep(query, sum(x == 0)))
            expect_length(within(0)$idx[[1]], 0)
          }
        }
      }
    }
  })
})

test_that("differences too small to square are refused by every verb, which names the rows", {
  withr::local_seed(1)
  whole <- matrix(sample(1e9, 6), 3)
  others <- 5 + gaussian_rows(300, 3)
  for_each_device(function(device) {
    for (metric in c("euclidean", "manhattan")) {
      # The squares of the first lose digits, and those of the second vanish.
      for (unit in 2^c(-960, -1010)) {
        x <- others
        x[c(7, 20, 250), ] <- fine_rows(whole, unit)
        rows <- "Rows 7, 20 and 250 are"
        for (method in c("exact", "nndescent")) {
          expect_underflow(knn_graph(x, 6, metric = metric, method = method), rows)
        }
        expect_underflow(knn_graph(Matrix::Matrix(x, sparse = TRUE), 6, metric = metric), rows)
        # Surplus copies are left out of the search, which must not change the numbers.
        expect_underflow(knn_graph(x[c(1:300, rep(1, 3000)), ], 6, metric = metric), rows)

        index <- knn_remove(knn_index(x, metric = metric, precision = "double"), 1)
        expect_underflow(knn_search(index, x[5:8, ], 5, filter = 1:200), "Row 3 is")
        expect_underflow(knn_add(index, x[5:8, ]), "Row 3 is")
        expect_identical(knn_search(index, x[2:6, ], 1, method = "exact")$idx[, 1], 2:6)
        for (radius in c(0, 1e8 * unit)) {
          expect_underflow(knn_radius(x, radius, metric = metric), rows)
          expect_underflow(knn_radius(index, radius), rows)
        }
      }
    }
  })
})

test_that("exact copies are accepted, however small their values", {
  withr::local_seed(1)
  x <- 5 + gaussian_rows(300, 3)
  x[1:3, ] <- fine_rows(matrix(1:2, 3, 2, byrow = TRUE), 2^-1010)
  for_each_device(function(device) {
    for (metric in c("euclidean", "manhattan")) {
      nn <- knn_graph(x, 4, metric = metric, method = "exact")
      expect_identical(nn$idx[2, 1:3], c(2L, 1L, 3L))
      expect_identical(nn$dist[2, 1:3], c(0, 0, 0))
      expect_identical(knn_search(x, x[1:2, ], 3, metric = metric)$idx[2, ], 1:3)
      expect_identical(knn_radius(x, 0, metric = metric)$idx[1:3], list(2:3, c(1L, 3L), 1:2))
    }
  })
})

test_that("the cure that a refusal gives works", {
  x <- cbind(1, c(0, 1e-300, 1e-250, 1e-250 * (1 + 2^-52), 1e-240, 1))
  for_each_device(function(device) {
    cnd <- expect_underflow(knn_graph(x, 2), "Rows 1, 2, 3 and 4 are")
    least <- as.numeric(sub(".*under\\s+(\\S+).*", "\\1", conditionMessage(cnd)))
    expect_equal(knn_graph(replace(x, abs(x) < least, 0), 2)$dist[5, 2] / 1e-240, 1)
  })
})

test_that("a batched graph refuses differences too small to square", {
  skip_without_cpu()
  withr::local_seed(1)
  fine <- fine_rows(matrix(sample(1e9, 80), 40), 2^-1010)
  x <- cbind(rbind(5 + gaussian_rows(3000, 3), fine), matrix(0, 3040, 300))
  withr::local_options(warpknn.cpu_memory = 6e6)
  expect_true(knn_graph(x[1:3001, ], 4, device = "cpu")$info$streamed)
  expect_underflow(
    knn_graph(x, 4, device = "cpu"),
    "Rows 3001, 3002, 3003, 3004, 3005 and 35 more are"
  )
  # NN-descent meets them within one IVF list, whose rows have numbers of their own.
  expect_underflow(knn_graph(x, 4, method = "nndescent", device = "cpu"), "Rows 30\\d\\d, .* are")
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
