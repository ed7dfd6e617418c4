test_that("wide rows are ranked exactly, where the scores' error covers many of them", {
  skip_without_gpu()
  withr::local_seed(1)
  x <- gaussian_rows(1200, 8200)
  # Twins that half precision can hardly tell apart.
  x[1:200, ] <- x[rep(1:10, 20), ] + 1e-3 * x[201:400, ]
  for (data in list(x, round(1e4 * x))) {
    queries <- data[c(1:20, 1001:1020), ] + gaussian_rows(40, 8200)
    solve <- function(device) {
      withr::local_options(warpknn.device = device, warpknn.threads = 4)
      list(
        knn_graph(data, metric = "cosine", method = "exact")$idx,
        knn_search(data, queries, method = "exact")$idx
      )
    }
    expect_identical(solve("cuda"), solve("cpu"))
  }
})

test_that("inner products are measured for queries that span several blocks", {
  withr::local_seed(1)
  x <- gaussian_rows(400, 600) + 3
  expect_solved(x, 40, "inner_product", self = FALSE, methods = list(exact = "exact"))
})
