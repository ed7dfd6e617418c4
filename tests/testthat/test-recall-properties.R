test_that("on hard data, any batch reaches its target, says so honestly, and spares no outlier", {
  withr::local_preserve_seed()
  for_each_device(function(device) {
    approximate <- c()
    outlier_gaps <- c()
    for (seed in tested_seeds(1:12)) {
      case <- draw_hard_case(seed)
      x <- case$data$x
      queries <- case$data$queries
      label <- paste(case$label, "on", device)
      index <- knn_index(x, metric = case$metric, degree = 16)
      exact <- knn_search(index, queries, case$k, method = "exact")
      truth <- search_oracle(x, queries, case$metric, rows = c(1, 500, 1000))
      expect_no_faults(search_faults(exact, truth, case$k, near_ties = TRUE), label)

      # So small an index is often searched exactly, unless a walk is asked for.
      ways <- list(size = c(case$sizes, 1), method = c("cagra", "cagra", "cagra", "auto"))
      for (way in .mapply(list, ways, NULL)) {
        found <- batch_recalls(
          index, queries, exact, way$size,
          method = way$method, recall = case$target
        )
        faults <- mean_recall_faults(found$true, found$reported, case$target)
        expect_no_faults(faults, paste(toString(way), label))
        approximate <- c(approximate, mean(found$approximate))
        outlier_gaps <- c(outlier_gaps, case$target - found$true[outliers_of(exact)])
      }
      knn_release(index)
    }
    expect_gt(mean(approximate), 0.4)
    # A case has only five outliers, so they are judged together.
    expect_lt(mean(outlier_gaps), 0.02)
  })
})

test_that("on hard data, a graph reaches its target for its outliers too", {
  withr::local_preserve_seed()
  for (seed in tested_seeds(1:12)) {
    case <- draw_hard_case(seed)
    x <- rbind(case$data$x, case$data$queries[1:20, ])
    # The inner product has no NN-descent.
    method <- if (case$metric == "inner_product") "auto" else "nndescent"
    for_each_device(function(device) {
      graph <- function(...) knn_graph(x, case$k, metric = case$metric, self = FALSE, ...)
      exact <- graph(method = "exact")
      nn <- graph(method = method, recall = case$target)
      recalls <- row_recalls(nn, exact)
      faults <- c(
        mean_recall_faults(recalls, nn$info$recall, case$target),
        lacking("the outliers' recall" = mean(recalls[outliers_of(exact)]) >= case$target - 0.02)
      )
      expect_no_faults(faults, paste(case$label, "on", device))
    })
  }
})
