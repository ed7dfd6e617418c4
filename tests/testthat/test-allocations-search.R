test_that("any allocation of a search may fail", {
  skip_without_gpu()
  withr::local_seed(1)
  data <- hold_out(gaussian_rows(5200, 4), 1000)
  index <- knn_remove(knn_index(data$x, degree = 8, device = "cuda"), 1:10)
  expect_survives_allocations(function() {
    nn <- knn_search(index, data$queries, method = "cagra", filter = 1:4000, device = "cuda")
    nn[c("idx", "dist")]
  })
})
