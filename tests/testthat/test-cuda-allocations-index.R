test_that("any allocation of a build may fail", {
  skip_without_gpu()
  withr::local_seed(1)
  x <- gaussian_rows(60, 4)
  expect_survives_allocations(function() {
    index <- knn_index(x, degree = 8, device = "cuda")
    # The first beam search calibrates the index.
    nn <- knn_search(index, x[1:20, ], method = "cagra", device = "cuda")
    list(index$values, index$edges, nn$idx)
  })
})
