#' Nearest-neighbour results
#'
#' @description
#' [knn_graph()] returns a list of class `warpknn_result`. It is plain R data, holds no GPU memory,
#' and has three fields:
#'
#' * `idx`: an integer matrix with a row per observation, giving its neighbours' row numbers.
#' * `dist`: a double matrix of their distances. Each row ascends; equal distances are ordered by
#'   row number, except that the row itself comes first. Both matrices have the observations' names
#'   as row names.
#' * `info`: a list that says what ran.
#'
#' `summary()` and `plot()` describe two things, neither of which counts a row as its own neighbour.
#' A row's *k-distance* is the distance to its last neighbour, and is large for outliers. Its
#' *in-degree* is the number of rows that list it, and is large for hubs.
#'
#' @section The fields of `info`:
#' * `kind`: `"graph"`.
#' * `n_reference`: the number of observations that were searched.
#' * `method`: `"exact"` or `"nndescent"`; `device`: `"cpu"`, or a GPU such as `"cuda:0"`.
#' * `metric`, `self`, `seed`, `threads`: the arguments, with their defaults filled in.
#' * `recall`: the measured recall, which is 1 for exact search; `target`: the recall asked for.
#' * `searched_k`: the `k` of the search, at which `recall` was measured. [knn_trim()] keeps it.
#' * `seconds`: the elapsed time; `phases`: the seconds spent in each phase of the work, by name.
#' * `cells`: the number of k-means cells that the rows were ordered by.
#' * `rescanned_rows`: the rows that exact search scanned again, because a first scan in low
#'   precision could not prove their answer; `direct_rows`: those that it scanned in double
#'   precision.
#' * `start`, `degree`, `intermediate_degree`: the settings that [nn_descent()] ended with;
#'   `probes`: the cells scanned to start each list; `iterations`: the rounds of its last attempt;
#'   `exact_rows`: the rows that it left to exact search. After exact search, `start` is `NA` and
#'   the others are 0.
#'
#' @param x,object A result.
#' @param row.names,optional Ignored.
#' @param ... For `plot()`, graphical parameters for both panels. Otherwise ignored.
#'
#' @return
#' * `print()` and `plot()` return `x`, invisibly.
#' * `summary()` returns a list of `info`, the quartiles `k_distance` and `in_degree`, and the
#'   numbers of rows that no other row lists (`unlisted`) and that have a neighbour at distance 0
#'   (`coincident`).
#' * `as.data.frame()` returns a row for each entry of `idx`, with the columns `from`, `to`, `rank`
#'   (the column of `idx`) and `distance`, ordered by `from` and `rank`. To leave out the edges from
#'   rows to themselves, use [knn_trim()] with `self = FALSE` first.
#' @name warpknn_result
#' @examples
#' nn <- knn_graph(iris[1:4], k = 10, threads = 2)
#' summary(nn)
#' plot(nn)
#' head(as.data.frame(nn))
NULL

# uwot reads `$type` and `$index` by partial matching, so no field may start with either.
new_result <- function(idx, dist, info) {
  result <- list(idx = idx, dist = dist, info = info)
  class(result) <- "warpknn_result"
  result
}

is_result <- function(x) {
  inherits(x, "warpknn_result")
}

check_result <- function(x, arg = caller_arg(x), call = caller_env()) {
  check_supplied(x, arg, call)
  if (!is_result(x)) {
    stop_must_be(x, "a result of `knn_graph()`", arg, call)
  }
}

# The number of neighbours in each row, not counting the row itself.
n_others <- function(x) {
  ncol(x$idx) - x$info$self
}

# The nearest `k` of those neighbours, as a list of `idx` and `dist`.
nearest_others <- function(x, k = n_others(x)) {
  columns <- seq_len(k) + x$info$self
  list(idx = x$idx[, columns, drop = FALSE], dist = x$dist[, columns, drop = FALSE])
}

k_distances <- function(x) {
  unname(x$dist[, ncol(x$dist)])
}

in_degrees <- function(x) {
  tabulate(x$idx, x$info$n_reference) - x$info$self
}

#' @rdname warpknn_result
#' @export
print.warpknn_result <- function(x, ...) {
  writeLines(result_header(dim(x$idx), x$info))
  invisible(x)
}

result_header <- function(dim, info) {
  recall <- if (info$method == "exact") {
    "1 (exact)"
  } else if (info$searched_k == dim[[2]]) {
    paste(format_recall(info$recall), "(measured)")
  } else {
    sprintf("%s (measured at k = %d)", format_recall(info$recall), info$searched_k)
  }
  c(
    sprintf(
      "<warpknn_result> %s of %s %s, k = %d (self %s)",
      info$kind, format_count(dim[[1]]), ngettext(dim[[1]], "observation", "observations"),
      dim[[2]], if (info$self) "included" else "excluded"
    ),
    paste("Metric:", info$metric),
    sprintf("Method: %s on %s, in %s", info$method, info$device, format_seconds(info$seconds)),
    paste("Recall:", recall)
  )
}

#' @rdname warpknn_result
#' @export
summary.warpknn_result <- function(object, ...) {
  degrees <- in_degrees(object)
  nearest <- nearest_others(object, min(n_others(object), 1))
  structure(
    list(
      dim = dim(object$idx),
      info = object$info,
      k_distance = stats::quantile(k_distances(object)),
      in_degree = stats::quantile(degrees, type = 1),
      unlisted = sum(degrees == 0),
      coincident = sum(nearest$dist == 0)
    ),
    class = "warpknn_summary"
  )
}

#' @export
print.warpknn_summary <- function(x, ...) {
  quartiles <- rbind(
    `k-distance` = format(x$k_distance, digits = 3),
    `in-degree` = format_count(x$in_degree)
  )
  writeLines(c(result_header(x$dim, x$info), ""))
  print(quartiles, quote = FALSE, right = TRUE)
  writeLines(c(
    "",
    paste("Rows that no other row lists:", format_count(x$unlisted)),
    paste("Rows with a neighbour at distance 0:", format_count(x$coincident))
  ))
  invisible(x)
}

#' @rdname warpknn_result
#' @export
plot.warpknn_result <- function(x, ...) {
  old <- graphics::par(mfrow = c(1, 2))
  on.exit(graphics::par(old))
  panel <- function(x, y, defaults) {
    parameters <- c(list(...), defaults)
    # Symbols, because `plot()` would deparse the values.
    do.call(graphics::plot, c(alist(x, y), parameters[!duplicated(names(parameters))]))
  }

  distances <- sort(k_distances(x))
  panel(
    seq_along(distances), distances,
    list(type = "l", main = "k-distances", xlab = "Rows, sorted", ylab = "Distance")
  )
  counts <- tabulate(in_degrees(x) + 1L)
  present <- which(counts > 0)
  panel(
    present - 1, counts[present],
    list(
      type = "h", main = "In-degrees", xlab = "Times listed as a neighbour", ylab = "Rows",
      ylim = c(0, max(counts))
    )
  )
  invisible(x)
}

#' @rdname warpknn_result
#' @export
as.data.frame.warpknn_result <- function(x,
                                         row.names = NULL, # nolint: object_name_linter.
                                         optional = FALSE,
                                         ...) {
  data.frame(
    from = rep(seq_len(nrow(x$idx)), each = ncol(x$idx)),
    to = as.vector(t(x$idx)),
    rank = rep(seq_len(ncol(x$idx)), times = nrow(x$idx)),
    distance = as.vector(t(x$dist))
  )
}
