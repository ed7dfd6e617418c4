all_metrics <- c("euclidean", "cosine", "correlation", "inner_product")

# As `for_each_backend()`, but on the CPU only at its widest SIMD level.
for_each_device <- function(f) {
  all <- backends()
  chosen <- names(all)[!duplicated(sub("^cpu/.*", "", names(all)), fromLast = TRUE)]
  invisible(lapply(chosen, function(name) withr::with_options(all[[name]], f(name))))
}

# Drops what earlier tests have left loaded.
empty_cache <- function() {
  gc()
  warpknn:::cpp_release_gpus()
}

as_single <- function(x) {
  x[] <- readBin(writeBin(as.double(x), raw(), size = 4), "double", length(x), size = 4)
  x
}

is_single <- function(index) {
  is.integer(unlist(index$values))
}

reloaded <- function(x) {
  unserialize(serialize(x, NULL))
}

# Sets the last `m` rows of `x` aside as queries.
hold_out <- function(x, m) {
  kept <- seq_len(nrow(x) - m)
  list(x = x[kept, , drop = FALSE], queries = x[-kept, , drop = FALSE])
}

# As `oracle()`, for a sample of `queries` among the `allowed` rows of `x`.
search_oracle <- function(x,
                          queries,
                          metric = "euclidean",
                          allowed = rep(TRUE, nrow(x)),
                          rows = affordable_rows(x, nrow(queries), budget = 4e6)) {
  n <- nrow(x)
  force(rows)
  queries <- queries[rows, , drop = FALSE]
  distances <- if (metric == "inner_product") {
    -tcrossprod(x, queries)
  } else {
    oracle(rbind(x, queries), metric, n + seq_along(rows))$distances[seq_len(n), , drop = FALSE]
  }
  others <- lapply(seq_along(rows), function(j) which(allowed)[order(distances[allowed, j])])
  list(
    n = n,
    metric = metric,
    rows = rows,
    allowed = allowed,
    distances = distances,
    rounding = rounding_errors(x, queries, metric),
    others = matrix(unlist(others), ncol = length(rows))
  )
}

# Checks a search by itself and against the oracle, but not for recall.
search_faults <- function(nn, truth, k, near_ties = truth$metric != "euclidean") {
  filled <- seq_len(k) <= sum(truth$allowed)
  faults <- lacking(
    "types" = is.integer(nn$idx) && is.double(nn$dist),
    "shape" = all(dim(nn$idx) == c(max(truth$rows), k), dim(nn$dist) == dim(nn$idx))
  )
  if (length(faults) > 0) {
    return(faults)
  }
  padding <- c(nn$idx[, !filled], nn$dist[, !filled])
  nn[c("idx", "dist")] <- nearest_others(nn, sum(filled))
  faults <- lacking(
    "NA after the allowed rows" = all(is.na(padding)),
    "only allowed rows" = all(nn$idx %in% which(truth$allowed)),
    "finite distances" = all(is.finite(nn$dist))
  )
  if (length(faults) > 0 || !any(filled)) {
    return(faults)
  }
  c(
    lacking(
      "no repeats" = !anyDuplicated(as.vector(nn$idx + (row(nn$idx) - 1) * as.double(truth$n))),
      "sorted, ties by row" = is_sorted(nn, from = 1)
    ),
    distance_faults(nn, truth),
    if (nn$info$method == "exact") exactness_faults(nn, truth, near_ties)
  )
}

# By distance, over every query, against a result of exact search.
search_recall <- function(nn, exact) {
  filled <- seq_len(n_filled(exact))
  last <- exact$dist[, length(filled)]
  if (length(filled) == 0) 1 else mean(nn$dist[, filled] <= last + 1e-6 * abs(last))
}

# An estimate is for queries in general, so a few hundred of them may fall a little short of it.
search_recall_faults <- function(nn, exact, target = 0.99) {
  recall <- search_recall(nn, exact)
  slack <- if (nn$info$estimated || target < 0.99) 0.02 else 0.005
  faults <- lacking(
    "the target recall" = nn$info$recall >= target,
    "a measured recall for a batch" = nrow(nn$idx) < 1000 || !nn$info$estimated,
    "an honest recall" =
      nn$info$estimated || abs(nn$info$recall - recall) <= if (recall >= 0.99) 0.005 else 0.02,
    "a true recall near the target" = recall >= target - slack
  )
  sprintf("%s (reported %.4f, true %.4f)", faults, nn$info$recall, recall)
}

# Searches an index, or plain data, by each method on the default device, and checks all that is
# guaranteed. Once the oracle has accepted the exact result, that is the measure of the others on
# all queries. Returns the results.
expect_searches <- function(target,
                            queries,
                            truth,
                            k = 15,
                            methods = c("exact", "auto", "cagra"),
                            near_ties = truth$metric != "euclidean",
                            ...) {
  results <- list()
  for (method in methods) {
    nn <- knn_search(target, queries, k, metric = truth$metric, method = method, ...)
    results[[method]] <- nn
    faults <- search_faults(nn, truth, k, near_ties)
    if (length(faults) == 0) {
      faults <- search_recall_faults(nn, results$exact)
    }
    # A walk needs a list that can hold k rows, and a row to find.
    may_be_exact <- k > 2048 || !any(truth$allowed)
    faults <- c(faults, lacking(
      "the device asked for" = nn$info$device == getOption("warpknn.device"),
      "the method asked for" = method %in% c("auto", nn$info$method) || may_be_exact
    ))
    expect_no_faults(faults, sprintf(
      "%s on %s (%s of %d x %d, k = %d, %s)", method, nn$info$device,
      if (is_index(target)) "index" else "data", truth$n, ncol(queries), k, truth$metric
    ))
  }
  invisible(results)
}

# The oracle for the rows as `index` stores them.
index_oracle <- function(index, x, queries, ...) {
  stored <- if (is_single(index)) as_single else identity
  search_oracle(stored(x), queries, index$metric, ...)
}

# `expect_searches()` for `x` as an index and as plain data, at each `k` on each device. `...` is
# for the index. Returns all the results.
expect_found <- function(x,
                         queries,
                         k = 15,
                         metric = "euclidean",
                         near_ties = metric != "euclidean",
                         degree = 24,
                         for_each = for_each_device,
                         ...) {
  truth <- search_oracle(x, queries, metric)
  # A one-off walk builds an index of its own, which only small data can afford.
  one_off <- c("exact", "auto", if (length(x) <= 3000) "cagra")
  results <- list()
  for_each(function(backend) {
    index <- knn_index(x, metric = metric, degree = degree, ...)
    is_rounded <- is_single(index) && any(as_single(x) != x)
    stored <- if (is_rounded) index_oracle(index, x, queries) else truth
    for (size in k) {
      results <<- c(
        results,
        expect_searches(x, queries, truth, size, one_off, near_ties),
        expect_searches(index, queries, stored, size, near_ties = near_ties)
      )
    }
    knn_release(index)
  })
  invisible(results)
}

# The rows that no path from the index's entries leads to, less those that were removed.
unreachable_rows <- function(index) {
  edges <- matrix(index$edges + 1L, nrow = index$degree)
  reached <- logical(ncol(edges))
  frontier <- index$entries + 1L
  while (length(frontier) > 0) {
    reached[frontier] <- TRUE
    frontier <- unique(as.vector(edges[, frontier]))
    frontier <- frontier[!reached[frontier]]
  }
  setdiff(which(!reached), index$removed + 1L)
}

expect_reachable <- function(index, label) {
  testthat::expect_identical(unreachable_rows(index), integer(), label = label)
}

# Searches the rows of `queries` in pieces of `size`, and stacks the answers.
search_in_pieces <- function(index, queries, size, ...) {
  pieces <- split(seq_len(nrow(queries)), (seq_len(nrow(queries)) - 1) %/% size)
  results <- lapply(pieces, function(rows) knn_search(index, queries[rows, , drop = FALSE], ...))
  stack <- function(field) do.call(rbind, lapply(results, `[[`, field))
  list(idx = stack("idx"), dist = stack("dist"))
}

# A small index with known contents, from points on a line.
line_index <- function(points = c(0, 1, 3, 7, 15), ...) {
  knn_index(points, ..., device = "cpu")
}

line_search <- function(queries = c(p = 0, q = 6), k = 3, ...) {
  knn_search(line_index(), as.matrix(queries), k, ..., device = "cpu")
}

# Builds 200 indexes of one data set on the GPU, under a cap with room for a build and 20 indexes.
# Returns what `keep(index)` gave for each, the cap, the size of an index and the most bytes held.
build_under_cap <- function(x, keep) {
  empty_cache()
  build <- function(cap) {
    withr::with_options(list(warpknn.gpu_memory = cap), knn_index(x, device = "cuda"))
  }
  for (cap in 2^(23:32)) {
    first <- tryCatch(build(cap), warpknn_error_memory = function(cnd) NULL)
    # Under a lower cap the build is streamed, and leaves nothing loaded.
    if (bytes_in_use() > 0) break
  }
  size <- bytes_in_use()
  knn_release(first)
  cap <- cap + 20 * size
  kept <- vector("list", 200)
  peak <- 0
  for (i in seq_along(kept)) {
    index <- build(cap)
    kept[i] <- list(keep(index))
    rm(index)
    peak <- max(peak, bytes_in_use())
  }
  list(kept = kept, cap = cap, size = size, peak = peak)
}
