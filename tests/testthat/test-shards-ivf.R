# The routing of rows to IVF lists (src/core/batched/routing.h), as the workers of shards call it.

routed_rows <- function(n, metric) {
  switch(metric,
    haversine = cbind(stats::runif(n, -180, 180), stats::runif(n, -90, 90)),
    hamming = category_rows(n, 30, noise = 0.05),
    # Rounding makes ties. The eighths keep every row from being constant.
    round(8 * flat_rows(n, 6, rank = 3)) + rep(1:6 / 8, each = n)
  )
}

test_that("a row visits every list that has a member within its radius, and few others", {
  metrics <- c("euclidean", "cosine", "correlation", "manhattan", "hamming", "haversine")
  for (seed in tested_seeds(1:12)) {
    withr::local_seed(seed)
    metric <- metrics[[seed %% 6 + 1]]
    x <- routed_rows(1200, metric)
    if (metric %in% c("euclidean", "manhattan")) x <- x * 2^sample(c(-900, 0, 900), 1)
    for_each_worker_device(function(device) {
      exact <- knn_graph(x, 6, metric = metric, method = "exact")
      # Over 64 lists make a row with a long radius rank them four times.
      args <- list(payload = list(x), metric = metric, count = 70, rows = 1:1200)
      args <- c(args, kmeans_task(args))
      radii <- replace(exact$dist[, 6], 1, NA)
      members <- members_task(args)
      own <- rep(1:70, lengths(members))[order(unlist(members))]
      visitors <- visitors_task(c(args, list(own = TRUE, band = c(0, Inf), radii = radii)))
      visits <- vapply(visitors, tabulate, integer(1200), 1200)
      faults <- lacking(
        "every neighbour's list" = all(visits[cbind(1:1200, own[exact$idx])] == 1),
        "no second visit" = all(visits <= 1),
        "every list without a radius" = all(visits[1, ] == 1),
        "few visits" = mean(visits) < 1 / 4
      )
      expect_no_faults(faults, paste("seed", seed, metric, "on", device))
    })
  }
})

test_that("a band of ratios takes the lists whose centres are that much farther than the nearest", {
  withr::local_seed(1)
  x <- gaussian_rows(300, 10)
  centres <- gaussian_rows(40, 10)
  distances <- as.matrix(stats::dist(rbind(x, centres)))[1:300, 300 + 1:40]
  ratios <- unname(distances / apply(distances, 1, min))
  args <- list(payload = list(x), metric = "euclidean", count = 40, rows = 1:300)
  args$centres <- c(t(centres))
  for_each_worker_device(function(device) {
    expect_equal(t(matrix(ratios_task(args), 40)), ratios, tolerance = 1e-6)
    expect_identical(members_task(args), apply(ratios == 1, 2, which, simplify = FALSE))
    expect_identical(
      visitors_task(c(args, list(own = FALSE, band = c(1.2, 1.7)))),
      apply(ratios > 1.2 & ratios <= 1.7, 2, which, simplify = FALSE)
    )
  })
})
