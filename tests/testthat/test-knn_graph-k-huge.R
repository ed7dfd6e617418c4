test_that("k may be in the thousands", {
  withr::local_seed(1)
  x <- gaussian_rows(2500, 8)
  truth <- oracle(x)
  for (k in c(1024, 1025, 2049)) expect_solved(x, k, truth = truth)
})
