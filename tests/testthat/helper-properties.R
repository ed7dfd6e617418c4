# Runs the random cases of `helper-cases.R` through the verbs. Each `*_case()` function returns the
# faults that it finds, and gives `case$note()` the routes that it has taken.

tested_seeds <- function(usual) {
  range <- as.integer(strsplit(Sys.getenv("WARPKNN_TEST_SEEDS"), ":")[[1]])
  if (length(range) == 0) usual else seq(range[[1]], range[[length(range)]])
}

# The `faults` and `routes` of one case, and a `label` that describes it. The seed also chooses one
# of the `backends`, which are those of a single device.
run_case <- function(seed, backends) {
  withr::local_seed(seed)
  backend <- seed %% length(backends) + 1
  withr::local_options(backends[[backend]])
  case <- draw_case()
  routes <- character()
  case$note <- function(...) routes <<- c(routes, paste(...))
  faults <- tryCatch(
    switch(if (nrow(case$x) %in% 2:520 && chance(0.02)) "spoilt" else case$verb,
      spoilt = spoilt_case(case),
      graph = graph_case(case),
      search = search_case(case),
      index = index_case(case),
      radius = radius_case(case)
    ),
    error = function(cnd) refusal_faults(cnd, case),
    warning = function(cnd) paste("no warning:", conditionMessage(cnd))
  )
  label <- sprintf(
    "seed %d on %s (%s, %s, %d x %d %s)", seed, names(backends)[[backend]], case$verb,
    case$metric, nrow(case$x), ncol(case$x), case$kind
  )
  list(faults = faults, routes = routes, label = label)
}

device_backends <- function(device) {
  all <- backends()
  all[startsWith(names(all), device)]
}

# Under a cap, a memory error is right if it states the bytes.
refusal_faults <- function(cnd, case) {
  if (inherits(cnd, "warpknn_error_memory") && is.finite(case$room)) {
    case$note("refusal")
    return(lacking("a refusal with both sizes" = length(numbers_in(cnd)) >= 2))
  }
  paste("no error:", conditionMessage(cnd))
}

# A value that is not finite, anywhere in the data or the queries, is refused by its place.
spoilt_case <- function(case) {
  name <- if (case$verb != "graph" && chance(0.5)) "queries" else "x"
  place <- vapply(dim(case[[name]]), sample.int, integer(1), size = 1)
  case[[name]][rbind(place)] <- one_of(c(NA, NaN, Inf, -Inf))
  case$container <- case$query_container <- one_of(c("double", "sparse by column", "sparse by row"))
  call <- function(verb, ...) call_verb(case, verb, ..., metric = case$metric)
  data <- case_data(case)
  refusal <- tryCatch(
    switch(case$verb,
      graph = call(knn_graph, data, 1, self = FALSE),
      search = call(knn_search, data, case_queries(case), 1),
      index = call(knn_search, call(knn_index, data, precision = "double"), case_queries(case), 1),
      radius = call(knn_radius, data, 0, queries = case_queries(case))
    ),
    warpknn_error_input = conditionMessage
  )
  case$note("bad value")
  named <- sprintf("Row %d, column %d is", place[[1]], place[[2]])
  lacking("a refusal that names the value" = is.character(refusal) && grepl(named, refusal))
}

# Calls a verb with the case's threads, layout and cap. A result gains `warned`, which says whether
# the verb warned of its recall.
call_verb <- function(case, verb, ...) {
  on_gpu <- getOption("warpknn.device") != "cpu"
  # A device refuses to stream with much less than this.
  d <- ncol(case$x)
  least <- if (on_gpu) 9e6 + 23000 * d else 1.3e5 + 300 * nrow(case$x) + 1800 * d
  cap <- least + case$room * 2 * length(case$x)
  warned <- FALSE
  value <- withCallingHandlers(
    under_cap(cap, verb(..., transposed = case$transposed, threads = case$threads)),
    warpknn_warning_recall = function(cnd) {
      warned <<- TRUE
      invokeRestart("muffleWarning")
    }
  )
  if (is_result(value)) value$warned <- warned
  value
}

case_data <- function(case, x = case$x) {
  in_container(x, case$container, case$transposed)
}

case_queries <- function(case) {
  in_container(case$queries, case$query_container, case$transposed)
}

checked_rows <- function(x, n = nrow(x)) {
  affordable_rows(x, n, budget = 2e5)
}

note_route <- function(case, nn) {
  case$note(nn$info$kind, nn$info$method)
  if (nn$info$streamed) case$note(nn$info$kind, "streamed")
  if (identical(nn$info$estimated, FALSE) && nn$info$method == "cagra") case$note("audited walk")
  if (isTRUE(nn$info$cells > 1)) case$note("graph of several cells")
}

# `exact` comes from the plain matrix on one thread of the CPU, so it extends the oracle's check of
# a few rows to all of them.
comparison_faults <- function(nn, exact, case, method) {
  filled <- seq_len(n_filled(exact))
  found <- nn$dist[, filled, drop = FALSE]
  best <- exact$dist[, filled, drop = FALSE]
  askers <- if (nn$info$kind == "graph") case$x else case$queries
  rounding <- switch(case$metric,
    cosine = ,
    correlation = 1e-14,
    inner_product = 1e-14 * max(abs(case$x)) * rowSums(abs(askers)),
    0
  )
  slack <- 1e-9 * abs(best) + rounding
  counted <- counted_recall(nn, exact, 0)
  # Where distances differ only by rounding, either count of the hits is right.
  recall <- min(max(nn$info$recall, counted), counted_recall(nn, exact, rounding))
  is_exact <- nn$info$method == "exact"
  is_fixed <- is.list(method) && any(vapply(method, is.numeric, logical(1)))
  c(
    lacking(
      "the device asked for" = nn$info$device == getOption("warpknn.device"),
      "the method asked for" = runs_method(nn, method, length(filled) - nn$info$self),
      "nothing nearer than exact search finds" = all(found >= best - slack),
      "the distances of exact search" = !is_exact || all(found <= best + slack),
      "the rows of exact search" =
        !is_exact || case$near_ties || all(nn$idx == exact$idx, na.rm = TRUE),
      "a warning just if recall is short" = nn$warned == (nn$info$recall < case$recall),
      "the recall by its definition" = all_close(knn_recall(nn, exact), counted, 1e-12, 0)
    ),
    if (!isTRUE(nn$info$estimated)) {
      recall_faults(nn, exact, if (is_fixed) 0 else case$recall, recall)
    } else if (!is_fixed && !case$strays && nrow(nn$idx) >= 100) {
      # An estimate is for many queries like the rows, and these are few.
      lacking("a recall near the estimate" = recall >= nn$info$recall - 0.05)
    }
  )
}

# With no `others` to find, no method runs.
runs_method <- function(nn, method, others) {
  named <- if (nn$info$kind == "graph") "nndescent" else "cagra"
  others == 0 || (if (is.list(method)) named else method) %in% c("auto", nn$info$method)
}

# The recall of `knn_recall()`, by its definition, if `rounding` is 0.
counted_recall <- function(nn, exact, rounding) {
  columns <- setdiff(seq_len(n_filled(exact)), seq_len(nn$info$self))
  if (length(columns) == 0) {
    return(1)
  }
  last <- exact$dist[, max(columns)]
  hits <- nn$dist[, columns, drop = FALSE] <= last + 1e-6 * abs(last) + rounding
  pairs <- function(idx) idx[, columns] + (seq_len(nrow(idx)) - 1) * as.double(nn$info$n_reference)
  mean(hits | pairs(nn$idx) %in% pairs(exact$idx))
}

repeat_faults <- function(nn, case, run) {
  if (chance(0.2)) {
    case$threads <- case$threads %% 2 + 1
    lacking("the same answer on other threads" = same_graph(run(case), nn))
  }
}

graph_case <- function(case) {
  n <- nrow(case$x)
  self <- case$metric != "inner_product" && (n == 1 || chance(0.6))
  if (n == 1 && !self) {
    return(search_case(case))
  }
  k <- draw_k(n - !self, n)
  method <- draw_graph_method(k - self, case$metric)
  seed <- sample.int(1e6, 1)
  run <- function(case) {
    call_verb(case, knn_graph, case_data(case), k,
      metric = case$metric, self = self, method = method, recall = case$recall, seed = seed
    )
  }
  nn <- run(case)
  note_route(case, nn)
  truth <- oracle(case$x, case$metric, checked_rows(case$x))
  faults <- graph_faults(nn, truth, k, self, case$near_ties)
  if (length(faults) > 0) {
    return(faults)
  }
  exact <- knn_graph(case$x, k,
    metric = case$metric, self = self, method = "exact", device = "cpu", threads = 1
  )
  c(
    graph_faults(exact, truth, k, self, case$near_ties),
    comparison_faults(nn, exact, case, method),
    repeat_faults(nn, case, run),
    trim_faults(nn),
    if (n * k^2 <= 2e6 && chance(0.4)) shared_neighbour_faults(nn, case)
  )
}

trim_faults <- function(nn) {
  if (n_others(nn) == 0) {
    return(NULL)
  }
  self <- nn$info$kind == "graph" && nn$info$metric != "inner_product" && chance(0.5)
  columns <- seq_len(log_uniform(1, n_others(nn))) + nn$info$self
  trimmed <- knn_trim(nn, length(columns) + self, self = self)
  expected <- function(field, own) {
    unname(cbind(if (self) own, nn[[field]][, columns, drop = FALSE]))
  }
  lacking(
    "the nearest columns when trimmed" = identical(trimmed$info$self, self) &&
      identical(unname(trimmed$idx), expected("idx", seq_len(nrow(nn$idx)))) &&
      identical(unname(trimmed$dist), expected("dist", 0))
  )
}

shared_neighbour_faults <- function(nn, case) {
  weight <- one_of(c("jaccard", "rank", "number"))
  prune <- one_of(c(0, stats::runif(1, 0, if (weight == "jaccard") 1 else ncol(nn$idx))))
  loops <- chance(0.5)
  graph <- suppressWarnings(
    snn_graph(nn, weight = weight, prune = prune, loops = loops, threads = case$threads),
    classes = "warpknn_warning_copies"
  )
  case$note("shared neighbours")
  rows <- unique(c(sample.int(nrow(graph), 3, replace = TRUE), nrow(graph)))
  truth <- snn_oracle(nn, weight, prune, loops, rows)
  lacking(
    "shared-neighbour weights" = identical(unname(as.matrix(graph[, rows, drop = FALSE])), truth),
    "a symmetric graph with no zeros" = all(graph@x > 0) && identical(graph, Matrix::t(graph))
  )
}

# Searches `target`, which holds the rows `case$x`.
searched_faults <- function(case, target, live, walk_chance) {
  k <- draw_k(sum(live), nrow(case$queries))
  method <- if (chance(walk_chance) && k <= max_itopk) {
    draw_walk(k)
  } else {
    one_of(c("exact", "auto"), c(0.3, 0.7))
  }
  filter <- draw_filter(case$x)
  allowed <- live & (filter %||% TRUE)
  if (!is.null(filter) && chance(0.3)) {
    filter <- rev(which(filter))
  }
  run <- function(case) {
    call_verb(case, knn_search, target, case_queries(case), k,
      metric = case$metric, filter = filter, method = method, recall = case$recall
    )
  }
  nn <- run(case)
  note_route(case, nn)
  queries <- case$queries
  truth <- search_oracle(case$x, queries, case$metric, allowed, checked_rows(case$x, nrow(queries)))
  faults <- search_faults(nn, truth, k, case$near_ties)
  if (length(faults) > 0) {
    return(faults)
  }
  exact <- knn_search(case$x, queries, k,
    metric = case$metric, filter = allowed, method = "exact", device = "cpu", threads = 1
  )
  c(
    search_faults(exact, truth, k, case$near_ties),
    comparison_faults(nn, exact, case, method),
    repeat_faults(nn, case, run),
    trim_faults(nn)
  )
}

search_case <- function(case) {
  # A one-off walk builds an index of a high degree.
  walk_chance <- if (nrow(case$x) <= 200) 0.2 else 0
  searched_faults(case, case_data(case), rep(TRUE, nrow(case$x)), walk_chance)
}

# Builds an index of the first rows, adds the others, removes some, and searches it.
index_case <- function(case) {
  n <- nrow(case$x)
  added <- seq_len(n) > if (chance(0.4)) max(n - log_uniform(1, n), 1) else n
  all <- rbind(case$x, case$queries)
  rounded <- as_single(all)
  sizes <- row_maxima(abs(all))
  fits_single <- all(sizes == 0 | sizes > 1e-29 & sizes < 1e38) &&
    !any(lacks_direction(rounded, case$metric))
  degree <- log_uniform(2, if (n > 520) 20 else 70)
  index <- call_verb(case, knn_index, case_data(case, case$x[!added, , drop = FALSE]),
    metric = case$metric, degree = degree, intermediate_degree = degree + log_uniform(1, degree),
    precision = if (fits_single) one_of(c("auto", "single", "double")) else "double",
    seed = sample.int(1e6, 1)
  )
  on.exit(knn_release(index))
  rounding <- function() if (is_single(index)) as_single else identity
  case$x[!added, ] <- rounding()(case$x[!added, ])
  if (any(added)) {
    case$note("addition")
    knn_release(index)
    index <- call_verb(case, knn_add, index, case_data(case, case$x[added, , drop = FALSE]))
    case$x[added, ] <- rounding()(case$x[added, ])
  }
  faults <- lacking("a path to every row" = length(unreachable_rows(index)) == 0)
  live <- rep(TRUE, n)
  if (n > 1 && chance(0.3)) {
    case$note("removal")
    live[sample.int(n, log_uniform(1, n - 1))] <- FALSE
    knn_release(index)
    index <- knn_remove(index, which(!live))
  }
  # Rounding may make whole numbers of anything.
  case$near_ties <- case$near_ties || is_single(index) && !identical(rounded, all)
  c(
    faults,
    searched_faults(case, index, live, walk_chance = 0.6),
    if (chance(0.2)) within_faults(case, index, live)
  )
}

radius_case <- function(case) {
  within_faults(case, case_data(case), rep(TRUE, nrow(case$x)))
}

# A radius that leaves a query about `count` of its `distances`, and that rounding can't put on the
# wrong side of any. If they are exact, it is one of them.
draw_radius <- function(truth, count, is_exact) {
  sorted <- sort(truth$distances)
  place <- min(count * ncol(truth$distances), length(sorted))
  if (length(sorted) == 0) {
    return(1)
  }
  if (is_exact) {
    return(sorted[[place]])
  }
  gaps <- which(diff(sorted) > 1e-9 * abs(sorted[-1]) + 100 * max(truth$rounding))
  if (length(gaps) == 0) Inf else mean(sorted[gaps[[which.min(abs(gaps - place))]] + 0:1])
}

# As `searched_faults()`, for the rows within a radius.
within_faults <- function(case, target, live) {
  # Among themselves, many rows that tie would have too many neighbours.
  has_few_ties <- case$kind %in% generic_kinds && !case$near_ties && case$metric != "hamming"
  is_graph <- chance(0.5) && (nrow(case$x) <= 520 || has_few_ties)
  case$queries <- utils::head(case$queries, 200)
  queries <- if (is_graph) case$x else case$queries
  truth <- search_oracle(case$x, queries, case$metric, live, checked_rows(case$x, nrow(queries)))
  truth$distances[!live, ] <- NA
  if (is_graph) {
    truth$distances[cbind(truth$rows, seq_along(truth$rows))] <- NA
    truth$distances[, !live[truth$rows]] <- NA
  }
  is_exact <- case$metric == "hamming" || !case$near_ties && case$kind %in% whole_kinds
  radius <- draw_radius(truth, log_uniform(1, 50), is_exact)
  near <- call_verb(case, knn_radius, target, radius,
    queries = if (!is_graph) case_queries(case), metric = case$metric
  )
  case$note("radius")
  idx <- near$idx[truth$rows]
  pairs <- cbind(unlist(idx), rep(seq_along(idx), lengths(idx)))
  dist <- unlist(near$dist[truth$rows])
  cells <- pairs[, 1] + (pairs[, 2] - 1) * truth$n
  errors <- if (is.matrix(truth$rounding)) truth$rounding[cells] else truth$rounding
  lacking(
    "a list for each query" = all(lengths(near[c("idx", "dist")]) == nrow(queries)),
    "just the rows within the radius" =
      identical(as.integer(sort(cells)), which(truth$distances <= radius, useNames = FALSE)),
    "true distances within the radius" = all_close(dist, truth$distances[cells], 1e-9, errors),
    "lists sorted, ties by row" = !is.unsorted(order(pairs[, 2], dist, pairs[, 1]))
  )
}
