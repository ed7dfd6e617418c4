test_that("k may reach the number of rows, and is never clipped", {
  withr::local_seed(1)
  x <- gaussian_rows(2500, 8)
  truth <- oracle(x)
  for (k in c(2499, 2500)) expect_solved(x, k, truth = truth)
  expect_solved(x, 2499, self = FALSE, truth = truth, methods = graph_methods()["exact"])
  expect_refused(x, "at most 2,500, not 2,501", k = 2501)
  expect_refused(x, "at most 2,499, not 2,500", k = 2500, self = FALSE)
})
