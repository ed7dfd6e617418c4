# Calls `f(search)`, where `search(queries)` takes each route to the rows of `x` in turn.
for_each_search <- function(x, metric, f) {
  for_each_device(function(device) {
    index <- knn_index(x, metric = metric, degree = 8)
    f(function(queries) knn_search(x, queries, metric = metric))
    f(function(queries) knn_search(index, queries, method = "exact"))
    f(function(queries) knn_search(index, queries, method = cagra(itopk = 16)))
    f(function(queries) knn_search(index, queries, method = cagra(16, persistent = TRUE)))
    f(function(queries) knn_search(index, queries, filter = integer()))
  })
}

test_that("missing, infinite and huge values are refused by argument, row and column", {
  withr::local_seed(1)
  x <- gaussian_rows(200, 4)
  spoilt <- lapply(c(NA, NaN, Inf, -Inf, 1e300), function(value) replace(x, 800, value))
  spoilt <- c(spoilt, list(replace(matrix(c(1:799, 0L), 200), 800, NA)))
  for (metric in c("euclidean", "cosine", "inner_product")) {
    for_each_search(x, metric, function(search) {
      for (bad in spoilt[c(1, 4:6)]) expect_input_error(search(bad), "`queries`.*Row 200, column 4")
      expect_equal(nrow(search(x)$idx), 200)
    })
  }
  for_each_device(function(device) {
    index <- knn_index(x)
    for (bad in spoilt) {
      expect_input_error(knn_index(bad), "`data`.*Row 200, column 4")
      expect_input_error(knn_add(index, bad), "`data`.*Row 200")
      expect_input_error(knn_search(bad, x), "`index`.*Row 200, column 4")
    }
    expect_input_error(knn_search(bad, x, method = "cagra"), "`index`.*Row 200, column 4")
    expect_input_error(knn_search(x, bad, method = "cagra"), "`queries`.*Row 200, column 4")
  })
})

test_that("rows and queries without a direction are refused by number, at every size", {
  withr::local_seed(1)
  good <- matrix(rpois(6000 * 20, 0.5), 6000)
  good[rowSums(good) == 0, 1] <- 1L
  bad <- good
  bad[c(1, 77), ] <- 0
  bad[78, ] <- 4
  causes <- c(cosine = "Rows 1 and 77 are all zero", correlation = "Rows 1, 77 and 78 are constant")
  for (metric in names(causes)) {
    for_each_search(good[1:200, ], metric, function(search) {
      for (n in c(200, 6000)) expect_input_error(search(bad[1:n, ]), causes[[metric]])
      expect_input_error(search(bad[1, ]), "Row 1 is")
    })
    for_each_device(function(device) {
      for (n in c(200, 6000)) {
        expect_input_error(knn_index(bad[1:n, ], metric = metric), causes[[metric]])
        expect_input_error(knn_search(bad[1:n, ], good[1, ], metric = metric), causes[[metric]])
      }
      index <- knn_index(good[1:50, ], metric = metric)
      expect_input_error(knn_add(index, bad[1:200, ]), causes[[metric]])
    })
  }
})

test_that("values beyond the documented ratios are refused", {
  withr::local_seed(1)
  x <- gaussian_rows(200, 4)
  for_each_search(x, "euclidean", function(search) {
    expect_input_error(search(c(0, 1e30, 0, 0)), "column 2.*1e24 times")
  })
  x[7, ] <- 1e10
  for_each_device(function(device) {
    expect_input_error(knn_index(x, metric = "inner_product"), "Row 7.*1e8 times")
    expect_input_error(knn_search(x, 1:4, metric = "inner_product"), "Row 7.*1e8 times")
  })
})
