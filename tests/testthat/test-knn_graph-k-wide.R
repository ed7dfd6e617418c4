test_that("k may be as large as t-SNE needs", {
  withr::local_seed(1)
  # At k = 300, several IVF lists need 4,800 rows.
  x <- gaussian_rows(rows_needed(5000, 8000), 20)
  truth <- oracle(x)
  for (k in c(90, 129, 300)) expect_solved(x, k, truth = truth)
})
