test_that("k may be in the thousands", {
  withr::local_seed(1)
  x <- gaussian_rows(2500, 8)
  expect_solved(x, 2049)
  # NN-descent's candidate lists, of up to 1,284 rows here, must not hold every row.
  x <- x[seq_len(rows_needed(1500, 2500)), ]
  truth <- oracle(x)
  for (k in c(1024, 1025)) expect_solved(x, k, truth = truth)
})
