test_that("few rows get the exact answer with no tuning", {
  withr::local_seed(1)
  queries <- gaussian_rows(20, 10)
  for (n in c(1:3, 16, 31:33, 63:65, 100, 127:129)) {
    results <- expect_found(gaussian_rows(n, 10), queries, k = min(n, 15), degree = 64)
    for (nn in results[names(results) == "auto"]) expect_equal(nn$idx, results$exact$idx)
  }
})

test_that("any number of columns works", {
  withr::local_seed(1)
  for (d in c(1, 2, 3, 7, 33, 127)) {
    expect_found(gaussian_rows(300, d), gaussian_rows(40, d), for_each = for_each_backend)
  }
  expect_found(gaussian_rows(300, 1025), gaussian_rows(40, 1025))
  for (d in c(12289, 33001)) expect_found(gaussian_rows(40, d), gaussian_rows(6, d))
  expect_found(gaussian_rows(200, 61), gaussian_rows(40, 61), metric = "inner_product")
  expect_found(gaussian_rows(200, 62), gaussian_rows(40, 62), metric = "inner_product")
})
