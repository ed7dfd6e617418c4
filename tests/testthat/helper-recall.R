# Hard data, and the promises about recall that must hold on it.

# The recall of each row of `nn`, by distance, against a result of exact search.
row_recalls <- function(nn, exact) {
  last <- exact$dist[, ncol(exact$dist)]
  rowMeans(without_self(nn$dist, exact) <= last + 1e-6 * abs(last))
}

# The 0.5% of rows or queries that are farthest from their true neighbours.
outliers_of <- function(exact) {
  last <- exact$dist[, ncol(exact$dist)]
  utils::head(order(last, decreasing = TRUE), ceiling(length(last) / 200))
}

# Searches `queries` in batches of `size`. Returns each query's true and reported recall, and
# whether it was answered approximately.
batch_recalls <- function(index, queries, exact, size, ...) {
  batches <- split(seq_len(nrow(queries)), (seq_len(nrow(queries)) - 1) %/% size)
  results <- lapply(batches, function(rows) {
    knn_search(index, queries[rows, , drop = FALSE], ncol(exact$idx), ...)
  })
  per_query <- function(f) rep(vapply(results, f, numeric(1)), lengths(batches))
  list(
    true = row_recalls(list(dist = do.call(rbind, lapply(results, `[[`, "dist"))), exact),
    reported = per_query(function(nn) nn$info$recall),
    approximate = per_query(function(nn) {
      (nn$info$method != "exact") * (1 - nn$info$exact_rows / nrow(nn$idx))
    })
  )
}

# The target is a promise about the mean, so a sample may fall two standard errors short of it.
mean_recall_faults <- function(true, reported, target) {
  error <- stats::sd(true) / sqrt(length(true))
  faults <- lacking(
    "the target recall" = mean(true) + 2 * error >= target,
    "an honest recall" = abs(mean(reported) - mean(true)) <= 0.02
  )
  sprintf("%s (reported %.4f, true %.4f)", faults, mean(reported), mean(true))
}

# `n` rows in groups of `size` that lie within `noise` of each other.
near_copies <- function(n, d, size, noise) {
  groups <- ceiling(n / size)
  gaussian_rows(groups, d)[sample(rep_len(seq_len(groups), n)), ] + noise * gaussian_rows(n, d)
}

# Tight clusters, among which a share of the rows is scattered.
rows_with_outliers <- function(n, d, share = 0.005) {
  x <- clustered_rows(n, d, clusters = 30, spread = 5, radius = 0.3)
  remote <- sample(n, share * n)
  x[remote, ] <- 8 * gaussian_rows(length(remote), d)
  x
}

hard_row_makers <- list(
  copies = function(n, d) near_copies(n, d, log_uniform(2, 60), 0),
  near_copies = function(n, d) near_copies(n, d, log_uniform(2, 60), 10^stats::runif(1, -4, -1)),
  heavy_tails = function(n, d) matrix(stats::rt(n * d, df = 2), n),
  clusters = function(n, d) clustered_rows(n, d, log_uniform(10, 100), spread = 3),
  outliers = rows_with_outliers
)

# Each takes rows like those of the index, and makes as many queries.
query_makers <- list(
  like = identity,
  midpoints = function(x) (x + x[sample(nrow(x)), ]) / 2,
  shifted = function(x) x + rep(apply(x, 2, stats::mad) * stats::rnorm(ncol(x)), each = nrow(x)),
  noisy = function(x) x + stats::mad(x) * gaussian_rows(nrow(x), ncol(x)),
  shuffled = function(x) apply(x, 2, sample)
)

draw_hard_case <- function(seed) {
  set.seed(seed)
  metrics <- c(all_metrics, "manhattan", "hamming")
  case <- list(
    metric = metrics[[seed %% length(metrics) + 1]],
    rows = one_of(names(hard_row_makers)),
    queries = one_of(names(query_makers)),
    d = log_uniform(9, 24),
    k = log_uniform(1, 30),
    target = one_of(c(0.99, 0.99, 0.95)),
    offset = if (chance(0.3)) 10^log_uniform(1, 6) else 0,
    sizes = c(1, log_uniform(2, 999), 1000)
  )
  case$label <- paste(c("seed", names(case)), c(seed, vapply(case, toString, "")), collapse = "; ")
  data <- hold_out(hard_row_makers[[case$rows]](4000, case$d), 1000)
  data$queries <- query_makers[[case$queries]](data$queries)
  # Hamming distance needs values that can be equal.
  finish <- function(x) (if (case$metric == "hamming") round(x) else x) + case$offset
  c(case, list(data = lapply(data, finish)))
}
