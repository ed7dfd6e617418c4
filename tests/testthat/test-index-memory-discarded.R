test_that("discarded indexes never fill the GPU, though nobody calls gc()", {
  skip_without_gpu()
  withr::local_seed(1)
  run <- build_under_cap(gaussian_rows(5000, 32), keep = function(index) NULL)
  expect_gt(200 * run$size, run$cap)
  expect_lte(run$peak, run$cap)
  gc()
  expect_equal(bytes_in_use(), 0)
})
