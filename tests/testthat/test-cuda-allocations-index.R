test_that("any allocation of a build may fail", {
  skip_without_gpu()
  withr::local_seed(1)
  x <- gaussian_rows(60, 4)
  expect_survives_allocations(function() {
    index <- knn_index(x, degree = 8, device = "cuda")
    unclass(index)[c("values", "edges", "entries", "recalls")]
  })
})
