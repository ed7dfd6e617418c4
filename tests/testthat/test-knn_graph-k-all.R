test_that("k may reach the number of rows, and is never clipped", {
  withr::local_seed(1)
  n <- rows_needed(1300, 2500)
  x <- gaussian_rows(n, 8)
  truth <- oracle(x)
  for (k in c(n - 1, n)) expect_solved(x, k, truth = truth)
  expect_solved(x, n - 1, self = FALSE, truth = truth, methods = graph_methods()["exact"])
  refusal <- function(most) {
    paste(c("at most", "not"), format(most + 0:1, big.mark = ","), collapse = ", ")
  }
  expect_refused(x, refusal(n), k = n + 1)
  expect_refused(x, refusal(n - 1), k = n, self = FALSE)
})
