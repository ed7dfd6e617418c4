test_that("NN-descent from cells is identical at any number of threads", {
  skip_on_cran()
  withr::local_seed(1)
  expect_repeatable(gaussian_rows(rows_needed(8000, 20000), 30), graph_methods()["cells"])
})

test_that("NN-descent from a random start is identical at any number of threads", {
  skip_on_cran()
  withr::local_seed(1)
  # Fixed rounds keep the graph approximate. An exact one would be repeatable whatever they did.
  rough <- nn_descent(max_iterations = 6, start = "random")
  expect_repeatable(gaussian_rows(rows_needed(8000, 20000), 30), list(random = rough))
})
