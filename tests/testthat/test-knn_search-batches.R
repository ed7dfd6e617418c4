test_that("an answer does not depend on its batch, and recall holds at every batch size", {
  withr::local_seed(1)
  x <- gaussian_rows(20000, 32)
  queries <- gaussian_rows(1200, 32)
  shuffled <- sample(1200)
  for_each_device(function(device) {
    index <- knn_index(x, degree = if (device == "cuda") 64 else 32)
    results <- expect_searches(index, queries, index_oracle(index, x, queries), k = 10)

    for (blocks in if (device == "cuda") c("single", "multi") else "single") {
      fixed <- cagra(itopk = 32, blocks = blocks)
      whole <- knn_search(index, queries, method = fixed)
      # Were the walk exact, any batch would agree.
      expect_lt(search_recall(whole, results$exact), 0.99)
      expect_no_faults(search_recall_faults(whole, results$exact, target = 0), device)
      for (size in c(1, 7, 511, 512)) {
        expect_same_graph(search_in_pieces(index, queries, size, method = fixed), whole, device)
      }
      nn <- knn_search(index, queries[shuffled, ], method = fixed)
      expect_identical(nn$idx, whole$idx[shuffled, ])
    }

    for (size in c(1, 7, 511, 512)) {
      for (method in c("auto", "cagra")) {
        nn <- search_in_pieces(index, queries, size, method = method)
        expect_gt(search_recall(nn, results$exact), 0.985, label = paste(method, size, device))
      }
    }
  })
})

test_that("a batch reaches any target and reports its true recall, even if unlike the rows", {
  withr::local_seed(1)
  x <- clustered_rows(5000, 24, clusters = 10, spread = 2)
  batches <- list(x[1:1500, ] + 0.5 * gaussian_rows(1500, 24), 3 * gaussian_rows(1500, 24))
  for_each_device(function(device) {
    index <- knn_index(x, degree = 16)
    for (queries in batches) {
      exact <- knn_search(index, queries, method = "exact")
      for (target in c(0.8, 0.95, 0.995)) {
        nn <- knn_search(index, queries, method = "cagra", recall = target)
        expect_no_faults(search_recall_faults(nn, exact, target), paste(target, "on", device))
      }
      nn <- knn_search(index, queries, method = cagra(itopk = 16, max_iterations = 2))
      expect_lt(nn$info$recall, 0.8)
      expect_no_faults(search_recall_faults(nn, exact, target = 0), device)
    }
  })
})

test_that("the estimate for a few queries is close to their recall, and not above it", {
  withr::local_seed(1)
  data <- hold_out(gaussian_rows(4900, 24), 900)
  for_each_device(function(device) {
    index <- knn_index(data$x, degree = 12)
    exact <- knn_search(index, data$queries, method = "exact")
    for (itopk in c(16, 64, 256)) {
      nn <- knn_search(index, data$queries, method = cagra(itopk = itopk))
      expect_true(nn$info$estimated)
      # Calibration hides a row from its own walk, which loses that row's edges too.
      excess <- nn$info$recall - search_recall(nn, exact)
      expect_lt(excess, 0.02)
      expect_gt(excess, -0.12)
    }
  })
})

test_that("the estimate falls when walks are cut short, and a shortfall warns", {
  withr::local_seed(1)
  data <- hold_out(gaussian_rows(4500, 24), 500)
  for_each_device(function(device) {
    index <- knn_index(data$x, degree = 16)
    exact <- knn_search(index, data$queries, method = "exact")
    for (iterations in c(1, 2, 4)) {
      short <- cagra(itopk = 64, max_iterations = iterations)
      expect_warning(
        nn <- knn_search(index, data$queries, method = short, recall = 0.99),
        class = "warpknn_warning_recall"
      )
      expect_lt(nn$info$recall, search_recall(nn, exact) + 0.02)
    }
  })
})

test_that("an audited batch with a low target walks half the edges, and reports its recall", {
  withr::local_seed(1)
  data <- hold_out(flat_rows(6000, 12, rank = 8), 1000)
  for_each_device(function(device) {
    index <- knn_index(data$x, degree = 24)
    exact <- knn_search(index, data$queries, method = "exact")
    thin <- knn_search(index, data$queries, method = "cagra", recall = 0.7)
    full <- knn_search(index, data$queries, method = cagra(itopk = 16))
    expect_equal(c(thin$info$edges, full$info$edges), c(12, 24))
    expect_lt(search_recall(thin, exact), search_recall(full, exact))
    expect_no_faults(search_recall_faults(thin, exact, 0.7), device)

    # Queries unlike the rows fail the audit, which the walk along all edges then has to pass.
    strays <- 3 * gaussian_rows(1000, 12)
    nn <- knn_search(index, strays, method = "cagra", recall = 0.9)
    expect_no_faults(search_recall_faults(nn, knn_search(index, strays, recall = 1), 0.9), device)
  })
})

test_that("a few rare misses are not reported as none, whatever the target", {
  withr::local_seed(1)
  data <- hold_out(gaussian_rows(5000, 12), 2000)
  for_each_device(function(device) {
    index <- knn_index(data$x, degree = 16)
    exact <- knn_search(index, data$queries, 1, method = "exact")
    errors <- vapply(20:50, FUN.VALUE = numeric(1), function(itopk) {
      nn <- knn_search(index, data$queries, 1, method = cagra(itopk), recall = 0.5)
      truth <- search_recall(nn, exact)
      if (truth >= 0.99) abs(nn$info$recall - truth) else NA
    })
    expect_gt(sum(!is.na(errors)), 10)
    expect_lte(max(errors, na.rm = TRUE), 0.005)
  })
})
