test_that("16,384 columns are searched within the shared memory of smaller cards", {
  skip_without_gpu()
  for (fits_float in c(TRUE, FALSE)) expect_solved_under_caps(c(1440, 16384), fits_float)
})
