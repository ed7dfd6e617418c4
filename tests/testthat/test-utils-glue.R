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
