test_that("kept indexes share a cap on GPU memory, and give way to other work", {
  skip_without_gpu()
  withr::local_seed(1)
  x <- gaussian_rows(5000, 32)
  run <- build_under_cap(x, keep = identity)
  expect_gt(200 * run$size, run$cap)
  expect_lte(run$peak, run$cap)
  expect_length(loaded_on(run$kept[[1]]), 0)

  withr::local_options(warpknn.device = "cuda", warpknn.gpu_memory = run$cap)
  for (index in run$kept[c(1, 100, 200)]) expect_equal(knn_search(index, x[9, ])$idx[[1]], 9)

  # The loaded copies alone now fill the cap, which a graph would fit by itself.
  withr::local_options(warpknn.gpu_memory = NULL)
  for (index in run$kept) if (bytes_in_use() < run$cap) knn_search(index, x[9, ])
  withr::local_options(warpknn.gpu_memory = run$cap)
  expect_equal(knn_graph(x)$idx[, 1], 1:5000)
  expect_equal(bytes_in_use(), 0)
})
