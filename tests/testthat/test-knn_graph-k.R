test_that("k may cross the widths of internal lists", {
  withr::local_seed(1)
  x <- gaussian_rows(rows_needed(5000, 8000), 20)
  truth <- oracle(x)
  for (k in c(1, 2, 32, 33, 64, 65)) expect_solved(x, k, truth = truth)
})
