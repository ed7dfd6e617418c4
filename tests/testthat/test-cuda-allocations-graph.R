test_that("any allocation of a graph may fail", {
  skip_without_gpu()
  withr::local_seed(1)
  # The far cluster takes the route through every fallback.
  x <- rbind(gaussian_rows(3800, 4), gaussian_rows(400, 4) + 1e6)
  expect_survives_allocations(function() {
    knn_graph(x, method = "nndescent", device = "cuda")[c("idx", "dist")]
  })
})
