test_that("missing, infinite and huge values are refused by row and column", {
  withr::local_seed(1)
  x <- gaussian_rows(200, 4)
  values <- c(NA, NaN, Inf, -Inf, 1e300)
  causes <- c("NA or NaN", "NA or NaN", "infinite", "infinite", "too large")
  for (i in seq_along(values)) {
    x[200, 4] <- values[[i]]
    for (metric in c("euclidean", "cosine", "correlation")) {
      expect_refused(x, paste("Row 200, column 4 is", causes[[i]]), metric = metric)
    }
  }
})

test_that("NA is found in integer and logical data", {
  x <- matrix(1:800, 200)
  x[123, 2] <- NA
  expect_refused(x, "Row 123, column 2 is NA")
  expect_refused(x > 400, "Row 123, column 2 is NA")
  expect_refused(as.data.frame(x), "Row 123, column 2 is NA")
  expect_refused(t(x), "Row 123, column 2 is NA.*a row here means an obs", transposed = TRUE)
})

test_that("the first bad row is named, wherever it is", {
  withr::local_seed(1)
  x <- gaussian_rows(50001, 7)
  x[50001, 7] <- NaN
  expect_refused(x, "Row 50001, column 7")
  expect_refused(x, "Row 50001, column 7", k = 1)
  x[31234, 5] <- Inf
  x[40000, 1] <- NA
  expect_refused(x, "Row 31234, column 5")
  x[1:20000, ] <- 0
  expect_refused(x, "Row 31234, column 5")
})

test_that("a value that would make other distances underflow is refused", {
  withr::local_seed(1)
  x <- gaussian_rows(200, 4)
  x[7, 3] <- 1e280
  expect_refused(x, "Row 7, column 3 is too large")
})

test_that("rows without a direction are refused by number, at every size", {
  withr::local_seed(1)
  x <- matrix(rpois(6000 * 20, 0.5), 6000)
  x[rowSums(x) == 0, 1] <- 1L
  x[c(1, 77), ] <- 0
  x[78, ] <- 4
  for (n in c(200, 6000)) {
    expect_refused(x[1:n, ], "Rows 1 and 77 are all zero", metric = "cosine")
    expect_refused(x[1:n, ], "Rows 1, 77 and 78 are constant", metric = "correlation")
  }
  x[c(1, 77), 1] <- 1
  expect_refused(x, "Row 78 is constant", metric = "correlation")
  expect_solved(x[1:200, ], metric = "cosine")
})

test_that("a constant row is refused even if its mean is not exact", {
  withr::local_seed(1)
  x <- gaussian_rows(100, 7)
  x[100, ] <- 0.1
  expect_refused(x, "Row 100 is constant", metric = "correlation")
})

test_that("errors about values show the call, the cause and the cure", {
  x <- cbind(1:20, 21:40)
  x[5, ] <- 0
  y <- replace(x, 3, NA)
  expect_snapshot(error = TRUE, {
    knn_graph(y)
    knn_graph(t(y), transposed = TRUE)
    knn_graph(x, metric = "cosine")
  })
})
