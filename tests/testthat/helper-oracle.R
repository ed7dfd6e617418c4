# The distances from some `rows` of `x` to all of them, by the definitions, in double precision.
# Large data gets a sample of rows, which includes the first and the last.
oracle <- function(x, metric = "euclidean", rows = affordable_rows(x)) {
  columns <- t(x)
  if (metric == "euclidean") {
    # A power of two changes no digit, and keeps the squares in range.
    unit <- 2^floor(log2(max(abs(range(x)), 1e-300)))
    columns <- columns / unit
    from_row <- function(i) unit * sqrt(colSums((columns - columns[, i])^2))
  } else if (metric == "manhattan") {
    from_row <- function(i) colSums(abs(columns - columns[, i]))
  } else if (metric == "hamming") {
    from_row <- function(i) colSums(columns != columns[, i]) / ncol(x)
  } else if (metric == "inner_product") {
    from_row <- function(i) -drop(x %*% x[i, ])
  } else {
    if (metric == "correlation") {
      columns <- sweep(columns, 2, colMeans(columns))
    }
    columns <- sweep(columns, 2, row_maxima(t(abs(columns))), "/")
    columns <- sweep(columns, 2, sqrt(colSums(columns^2)), "/")
    from_row <- function(i) 1 - colSums(columns * columns[, i])
  }
  distances <- matrix(vapply(rows, from_row, numeric(nrow(x))), ncol = length(rows))
  # Column j holds the other rows, nearest to rows[j] first. `order()` leaves ties by row number.
  others <- lapply(seq_along(rows), function(j) {
    ranked <- order(distances[, j])
    ranked[ranked != rows[[j]]]
  })
  list(
    n = nrow(x),
    metric = metric,
    rows = rows,
    distances = distances,
    rounding = rounding_errors(x, x[rows, , drop = FALSE], metric),
    others = matrix(unlist(others), ncol = length(rows))
  )
}

row_maxima <- function(x) {
  x[cbind(seq_len(nrow(x)), max.col(x, ties.method = "first"))]
}

# What cancellation in double precision may add to a distance: one number, or one for each pair.
rounding_errors <- function(x, queries, metric) {
  if (metric == "inner_product") {
    2e-15 * tcrossprod(abs(x), abs(queries))
  } else if (metric %in% relative_metrics) {
    0
  } else {
    1e-14
  }
}

# These are accurate relative to each distance, however small.
relative_metrics <- c("euclidean", "manhattan", "hamming")
angular_metrics <- c("cosine", "correlation")

# Evenly spaced rows out of `n`, as many as can be compared with all of `x` within the budget.
affordable_rows <- function(x, n = nrow(x), budget = 2e7) {
  size <- min(n, max(6, budget / (as.double(nrow(x)) * (ncol(x) + 20))))
  unique(round(seq(1, n, length.out = size)))
}

# The oracle's distances for `idx`, which has a column for each of its rows.
true_distances <- function(truth, idx) {
  truth$distances[cbind(as.vector(idx), as.vector(col(idx)))]
}

rounding_of <- function(truth, idx) {
  errors <- truth$rounding
  if (is.matrix(errors)) errors[cbind(as.vector(idx), as.vector(col(idx)))] else errors
}

without_self <- function(m, nn) {
  if (nn$info$self) m[, -1, drop = FALSE] else m
}

all_close <- function(x, y, relative, absolute) {
  all(abs(x - y) <= pmax(relative * abs(y), absolute))
}

# Each `*_faults()` function returns the names of the properties that a result lacks.
lacking <- function(...) {
  properties <- c(...)
  names(properties)[is.na(properties) | !properties]
}

validity_faults <- function(nn, n, k, self) {
  faults <- lacking(
    "types" = is.integer(nn$idx) && is.double(nn$dist) && identical(nn$info$self, self),
    "shape" = all(dim(nn$idx) == c(n, k), dim(nn$dist) == c(n, k)),
    "indices in range" = min(nn$idx) >= 1 && max(nn$idx) <= n,
    "finite distances" =
      all(is.finite(range(nn$dist))) && (min(nn$dist) >= 0 || nn$info$metric == "inner_product")
  )
  if (length(faults) > 0) {
    return(faults)
  }
  rows <- seq_len(n)
  lacking(
    "no repeats" = !has_repeats(nn$idx),
    "self first" = !self || all(nn$idx[, 1] == rows, nn$dist[, 1] == 0),
    "self left out" = self || !any(nn$idx == rows),
    "sorted, ties by row" = is_sorted(nn, from = 1 + self)
  )
}

has_repeats <- function(idx) {
  n <- as.double(nrow(idx))
  pairs <- as.vector(idx) + (seq_len(n) - 1) * n
  if (n <= 30 * ncol(idx)) max(tabulate(pairs, n * n)) > 1 else anyDuplicated(pairs) > 0
}

is_sorted <- function(nn, from) {
  for (j in seq_len(ncol(nn$idx))[-seq_len(from)]) {
    step <- nn$dist[, j] - nn$dist[, j - 1]
    tied <- which(step == 0)
    if (min(step) < 0 || any(nn$idx[tied, j] < nn$idx[tied, j - 1])) {
      return(FALSE)
    }
  }
  TRUE
}

distance_faults <- function(nn, truth) {
  found <- t(nn$idx[truth$rows, , drop = FALSE])
  lacking("true distances" = all_close(
    t(nn$dist[truth$rows, , drop = FALSE]), true_distances(truth, found),
    relative = 1e-6,
    absolute = if (truth$metric %in% angular_metrics) 1e-12 else rounding_of(truth, found)
  ))
}

# With `near_ties`, pairs that differ only by rounding may swap.
exactness_faults <- function(nn, truth, near_ties) {
  found <- t(without_self(nn$idx[truth$rows, , drop = FALSE], nn))
  best <- truth$others[seq_len(nrow(found)), , drop = FALSE]
  lacking(
    "the nearest rows" = all_close(
      true_distances(truth, found), true_distances(truth, best),
      relative = 1e-13,
      absolute = pmax(rounding_of(truth, found), rounding_of(truth, best))
    ),
    "the lowest of tied rows" = near_ties || all(found == best),
    "a recall of 1" = nn$info$recall == 1
  )
}

# By distance, over every row, against a result of exact search.
true_recall <- function(nn, exact) {
  found <- without_self(nn$dist, nn)
  last <- exact$dist[, ncol(exact$dist)]
  if (length(found) == 0) 1 else mean(found <= last + 1e-6 * abs(last))
}

recall_faults <- function(nn, exact, target = 0.99, recall = true_recall(nn, exact)) {
  faults <- lacking(
    "the target recall" = nn$info$recall >= target,
    "an honest recall" = abs(nn$info$recall - recall) <= if (recall >= 0.99) 0.005 else 0.02,
    "a true recall near the target" = recall >= target - if (target >= 0.99) 0.005 else 0.02
  )
  sprintf("%s (reported %.4f, true %.4f)", faults, nn$info$recall, recall)
}

route_faults <- function(nn, method) {
  wanted <- if (is.character(method)) method else "nndescent"
  has_work <- ncol(nn$idx) > nn$info$self
  lacking(
    "the device asked for" = nn$info$device == getOption("warpknn.device"),
    "the method asked for" = wanted %in% c("auto", nn$info$method) || !has_work
  )
}

expect_no_faults <- function(faults, label) {
  testthat::expect(
    length(faults) == 0,
    sprintf("The result of %s lacks: %s.", label, paste(faults, collapse = "; "))
  )
}

same_graph <- function(x, y) {
  identical(x$idx, y$idx) && identical(x$dist, y$dist)
}

expect_same_graph <- function(x, y, label = "two calls") {
  testthat::expect(same_graph(x, y), sprintf("The results of %s differ.", label))
}

# Checks a graph by itself and against the oracle, but not for recall.
graph_faults <- function(nn, truth, k, self = TRUE, near_ties = truth$metric != "euclidean") {
  faults <- validity_faults(nn, truth$n, k, self)
  if (length(faults) > 0) {
    return(faults)
  }
  c(
    distance_faults(nn, truth),
    if (nn$info$method == "exact") exactness_faults(nn, truth, near_ties)
  )
}

# Builds the graph of `x` by every method on every back end, and checks all that is guaranteed of
# each. The first exact graph, once the oracle has accepted it, is the measure of the others on all
# rows. Returns the graphs.
expect_solved <- function(x,
                          k = 15,
                          metric = "euclidean",
                          self = TRUE,
                          truth = oracle(x, metric),
                          near_ties = metric != "euclidean",
                          methods = graph_methods(),
                          ...) {
  graphs <- list()
  check <- function(method, route) {
    nn <- knn_graph(x, k, metric = metric, self = self, method = method, ...)
    graphs[[route]] <<- nn
    exact <- graphs[[1]]
    is_repeat <- length(graphs) > 1 && same_graph(nn, exact)
    faults <- if (!is_repeat) graph_faults(nn, truth, k, self, near_ties)
    if (length(faults) == 0) {
      faults <- c(recall_faults(nn, exact), agreement_faults(nn, exact, near_ties))
    }
    label <- sprintf("%s (%d x %d, k = %d, %s)", route, NROW(x), NCOL(x), k, metric)
    expect_no_faults(c(faults, route_faults(nn, method)), label)
  }
  stopifnot(identical(methods[[1]], "exact"))
  for_each_route(check, methods)
  invisible(graphs)
}

agreement_faults <- function(nn, exact, near_ties) {
  if (nn$info$method == "exact") {
    lacking("the neighbours of other exact routes" = near_ties || identical(nn$idx, exact$idx))
  }
}

# The same where both must be exact, and so have the same distances.
exact_agreement_faults <- function(nn, exact) {
  c(
    agreement_faults(nn, exact, near_ties = nn$info$metric %in% c("cosine", "correlation")),
    lacking(
      "an exact method" = nn$info$method == "exact",
      "the distances of other exact routes" = all_close(nn$dist, exact$dist, 1e-8, 1e-15)
    )
  )
}

expect_input_error <- function(object, regexp = NULL, ...) {
  testthat::expect_error(object, regexp, class = "warpknn_error_input", ...)
}

# Expects every method on every back end to refuse `x`.
expect_refused <- function(x, regexp, ...) {
  for_each_route(function(method, route) {
    expect_input_error(knn_graph(x, method = method, ...), regexp, label = route)
  })
}

# Repeats a graph at several thread counts, and five times on the GPU.
expect_repeatable <- function(x, methods) {
  truth <- oracle(x)
  check <- function(method, route) {
    first <- knn_graph(x, method = method, seed = 7, threads = 1)
    expect_no_faults(graph_faults(first, truth, k = 15), route)
    for (threads in if (first$info$device == "cpu") c(2, 5) else c(2, 5, 2, 2)) {
      again <- knn_graph(x, method = method, seed = 7, threads = threads)
      expect_same_graph(again, first, route)
      testthat::expect_identical(again$info$recall, first$info$recall)
    }
  }
  for_each_route(check, methods)
}
