test_that("rows too wide for any shared memory are tiled", {
  skip_without_gpu()
  expect_solved_under_caps(c(300, 33001), fits_float = FALSE)
  expect_solved_under_caps(c(300, 100000), fits_float = TRUE)
})

test_that("angular metrics and large k work within the shared memory of smaller cards", {
  skip_without_gpu()
  skip_without_hooks()
  withr::local_seed(1)
  withr::local_envvar(WARPKNN_TEST_DEVICES = "cuda")
  withr::local_options(warpknn.test.shared_memory = 49152)
  x <- gaussian_rows(150, 33001)
  for (metric in c("cosine", "correlation")) expect_solved(x, metric = metric)
  expect_solved(gaussian_rows(4500, 70), k = 300)
})
