test_that("copies of a query come in the order of their rows", {
  withr::local_seed(1)
  x <- gaussian_rows(300, 5)
  x[2, ] <- x[1, ]
  x[101:140, ] <- x[rep(100, 40), ]
  for (metric in c("euclidean", "cosine", "correlation")) {
    results <- expect_found(x, x, metric = metric)
    for (nn in results) expect_equal(nn$idx[2, 1:2], 1:2)
    for (nn in results[names(results) == "exact"]) expect_equal(nn$idx[140, ], 100:114)
  }
})

test_that("a large group of copies neither traps a search nor hides from it", {
  withr::local_seed(1)
  x <- gaussian_rows(10000, 10)
  x[1:4000, ] <- 0
  results <- expect_found(x, rbind(0, gaussian_rows(200, 10)), k = 20)
  for (nn in results) expect_equal(nn$dist[1, ], rep(0, 20))
  expect_equal(results$exact$idx[1, ], 1:20)
})

test_that("data of one repeated row, or of a few, is searched correctly", {
  withr::local_seed(1)
  expect_found(matrix(3.5, 500, 4), rbind(3.5, gaussian_rows(9, 4)))
  expect_found(matrix(0, 500, 4), gaussian_rows(10, 4), metric = "inner_product")
  expect_found(gaussian_rows(40, 6)[sample(40, 2000, TRUE), ], gaussian_rows(200, 6))
})

test_that("ties in whole numbers go to the lowest row", {
  withr::local_seed(1)
  grid <- as.matrix(expand.grid(1:13, 1:13, 1:13))
  expect_found(grid, grid[sample(nrow(grid), 200), ] + 0.5)
  bits <- hold_out(matrix(sample(0:1, 2200 * 24, replace = TRUE), ncol = 24), 200)
  expect_found(bits$x, bits$queries)
})

test_that("large groups of copies give their lowest allowed rows, and trap no beam search", {
  withr::local_seed(1)
  x <- gaussian_rows(3000, 10)
  group <- sample(3, 3000, TRUE, c(0.6, 0.1, 0.3))
  x[group < 3, ] <- gaussian_rows(2, 10)[group[group < 3], ]
  centres <- x[match(1:2, group), ]
  near <- centres[rep(1:2, 9), ] + gaussian_rows(18, 10) / 4
  queries <- rbind(centres, near, gaussian_rows(20, 10))
  filters <- list(rep(TRUE, 3000), runif(3000) < 0.5, seq_len(3000) > 2900)
  for (metric in c("euclidean", "cosine", "inner_product")) {
    for_each_device(function(device) {
      index <- knn_index(x, metric = metric, degree = 16)
      expect_reachable(index, device)
      for (allowed in filters) {
        truth <- search_oracle(x, queries, metric, allowed)
        for (k in c(1, 40)) {
          for (of in list(x, index, knn_remove(index, !allowed))) {
            nn <- knn_search(of, queries, k, metric = metric, filter = allowed, method = "exact")
            expect_no_faults(search_faults(nn, truth, k, TRUE), paste(metric, k, device))
          }
          found <- knn_search(of, queries, k, method = "cagra")
          expect_gt(search_recall(found, nn), 0.98, label = paste(metric, k, device))
        }
      }
    })
  }
})
