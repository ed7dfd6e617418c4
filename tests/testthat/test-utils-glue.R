test_that("R adds the cures that name its own arguments and options", {
  skip_without_cpu()
  words <- function(code) gsub("\\s+", " ", conditionMessage(rlang::catch_cnd(code, "error")))
  expect_match(
    words(knn_index(1:3 * 1e200, precision = "single", device = "cpu")),
    'to 3.4e38. Build the index with precision = "double".',
    fixed = TRUE
  )
  flat <- rbind(c(1, 1 + 1e-12), 1:2, 2:1)
  expect_match(
    words(knn_index(flat, metric = "correlation", precision = "single", device = "cpu")),
    "another metric. If rounding to single precision has made them so, build the index with",
    fixed = TRUE
  )
  withr::local_options(warpknn.cpu_memory = 1e6)
  expect_match(
    words(knn_radius(matrix(1:1e6 / 3, 1e4), 1, device = "cpu")),
    "bytes are free. Raise the option warpknn.cpu_memory or the process's limit",
    fixed = TRUE
  )
})

test_that("a call on the user's behalf explains only the arguments that its error names", {
  terms <- c(data = "`X`", k = "`k.param`", prune = "`prune.SNN`")
  cnd <- expect_input_error(on_behalf(knn_graph(1:3, k = 0), terms), "`k` is `k.param`")
  expect_no_match(conditionMessage(cnd), "`X`|prune")
})

test_that("R words an error about rows from its fields, as the core would", {
  x <- withr::with_seed(1, gaussian_rows(8, 2))
  x[3, ] <- 1e30
  cnd <- expect_input_error(knn_graph(x, 2, metric = "inner_product", self = FALSE), "Row 3 is")
  failure <- cnd$from_core
  expect_identical(failure$rows, 3L)
  expect_identical(failure_text(failure), failure$message)

  begins <- function(rows, count, column = 0) {
    rows_are(list(rows = rows, count = count, column = column))
  }
  expect_identical(begins(100000L, 1, 1e5), "Row 100000, column 100000 is")
  expect_identical(begins(c(1L, 77L), 2), "Rows 1 and 77 are")
  expect_identical(begins(1:5, 1205), "Rows 1, 2, 3, 4, 5 and 1,200 more are")
})
