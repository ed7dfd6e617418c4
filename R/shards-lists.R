# The neighbour lists that the parts of a sharded call fill, and the audit of their recall.

audit_rows <- 2048

# "auto" is exact up to this many columns, as it is in the core.
most_exact_cols <- 8

# Neighbour lists that are NA until `merge_lists()` fills them, in place.
new_lists <- function(rows, k, self = FALSE, names = NULL) {
  lists <- rlang::new_environment(list(self = self))
  dimnames <- if (!is.null(names)) list(names, NULL)
  lists$idx <- matrix(NA_integer_, rows, k, dimnames = dimnames)
  lists$dist <- matrix(NA_real_, rows, k, dimnames = dimnames)
  if (self) {
    lists$idx[, 1] <- seq_len(rows)
    lists$dist[, 1] <- 0
  }
  lists
}

# `found` has an `idx` and a `dist` with a row for each of `places`. It may hold NA anywhere, but no
# row that the list has. The result does not depend on the order of the calls.
merge_lists <- function(lists, places, found, runtime) {
  runtime["reporter"] <- list(NULL)
  value_or_abort(cpp_merge_lists(lists$idx, lists$dist, lists$self, places, found, runtime))
}

# Replaces the lists of some ascending `rows` by the exact ones of `solve(rows)`, and marks them as
# `solved`.
solve_lists <- function(lists, rows, solve) {
  if (length(rows) > 0) {
    truth <- solve(rows)
    columns <- seq_len(ncol(truth$idx)) + lists$self
    lists$idx[rows, columns] <- truth$idx
    lists$dist[rows, columns] <- truth$dist
    lists$solved <- union(lists$solved, rows)
  }
}

# Makes exact the 0.5% of lists whose last neighbour is farthest. Approximate routes miss most for
# such outliers, and they are too few to move the mean recall. A distance that was found is never
# below the true one, so once the farthest that were found are exact, they are the true farthest.
solve_outliers <- function(lists, solve) {
  count <- nrow(lists$idx)
  last <- n_filled(lists)
  if (count < 100 || last == 0) {
    return(invisible())
  }
  size <- count %/% 100
  repeat {
    open <- !seq_len(count) %in% lists$solved
    farthest <- order(-lists$dist[, last], open)
    if (!any(open[farthest[seq_len(ceiling(count / 200))]])) {
      return(invisible())
    }
    solve_lists(lists, sort(farthest[open[farthest]][seq_len(min(size, sum(open)))]), solve)
    size <- 2 * size
  }
}

# Up to `size` ascending numbers from 1 to `count`. Each `round` of a `seed` has its own.
draw_rows <- function(size, count, seed, round) {
  cpp_draw_rows(min(size, count), count, seed, round)
}

# The recall of `lists`, on fresh samples until four standard errors fit the promised tolerance, as
# in `audit()` of the core. `solve(rows)` gives exact lists.
audit_recall <- function(lists, solve, seed, round) {
  count <- nrow(lists$idx)
  size <- audit_rows
  repeat {
    rows <- draw_rows(size, count, seed, round)
    truth <- solve(rows)
    columns <- seq_len(n_filled(truth))
    last <- truth$dist[, length(columns)]
    hits <- lists$dist[rows, columns + lists$self, drop = FALSE] <= last + 1e-6 * abs(last)
    if (length(hits) == 0) {
      return(1)
    }
    recalls <- rowMeans(hits)
    recall <- mean(recalls)
    error <- sqrt(mean((recalls - recall)^2) * (1 / length(rows) - 1 / count))
    excess <- 4 * error / if (recall > 0.98) 0.005 else 0.02
    if (excess <= 1) {
      return(recall)
    }
    size <- ceiling(1.5 * excess^2 * size)
  }
}
