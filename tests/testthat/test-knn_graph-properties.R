test_that("permuting the rows permutes the exact graph", {
  withr::local_seed(1)
  x <- gaussian_rows(5000, 9)
  order <- sample(5000)
  for_each_backend(function(backend) {
    nn <- knn_graph(x, method = "exact")
    permuted <- knn_graph(x[order, ], method = "exact")
    expect_true(all(order[permuted$idx] == nn$idx[order, ]), label = backend)
  })
})

test_that("an exact graph does not depend on the seed, and begins a wider one", {
  withr::local_seed(1)
  x <- round(4 * gaussian_rows(5000, 6))
  for_each_backend(function(backend) {
    wide <- knn_graph(x, 40, method = "exact", seed = 1)
    expect_same_graph(knn_trim(wide, 7), knn_graph(x, 7, method = "exact", seed = -2), backend)
  })
})
