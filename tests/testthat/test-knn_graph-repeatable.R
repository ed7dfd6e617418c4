test_that("exact and automatic graphs are identical at any number of threads", {
  skip_on_cran()
  withr::local_seed(1)
  expect_repeatable(gaussian_rows(20000, 30), graph_methods()[c("exact", "auto")])
})

test_that("graphs of data full of ties are identical at any number of threads", {
  skip_on_cran()
  withr::local_seed(1)
  expect_repeatable(round(gaussian_rows(20000, 4)), graph_methods())
})
