# The neighbour lists that the tasks of a sharded call fill, and the checks of their recall.
#
# `lists` is an environment, so that it can change in place. It has the matrices `idx` and `dist`,
# with a row for each query; `self`, which says that the first column holds the query itself;
# `solved`, the rows that have been given exact answers; and `improved`, the outliers that have been
# searched for again.
#
# The rules for recall are the core's (src/core/knn/recall.h and outliers.h). The functions here
# only supply them with exact answers, through an argument `solve(rows)`, which returns the exact
# lists of some ascending rows, without a column for the row itself.

# Solving any rows exactly reads every shard, so this many cost little more than one does. It is
# the size of the tuning sample, and the least size of a validation sample.
sample_rows <- 2048

# Neighbour lists that are NA until `merge_lists()` fills them.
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

# Merges row `i` of `found$idx` and `found$dist` into row `places[i]` of `lists`. `found` may hold
# NA anywhere, but no neighbour that the list has already. Ties go to the lower row number, so the
# result does not depend on the order of the calls.
merge_lists <- function(lists, places, found, runtime) {
  runtime["reporter"] <- list(NULL)
  value_or_abort(cpp_merge_lists(lists$idx, lists$dist, lists$self, places, found, runtime))
}

# The recall of each of `rows`, given their exact lists.
list_recalls <- function(lists, rows, truth) {
  columns <- seq_len(n_filled(truth))
  limit <- hit_limit(truth$dist[, length(columns)])
  hits <- lists$dist[rows, columns + lists$self, drop = FALSE] <= limit
  rowSums(hits, na.rm = TRUE) / length(columns)
}

# Replaces the lists of some ascending `rows` by exact ones. Returns the recall that each had.
solve_lists <- function(lists, rows, solve) {
  if (length(rows) == 0) {
    return(numeric())
  }
  truth <- solve(rows)
  recalls <- list_recalls(lists, rows, truth)
  replace_lists(lists, rows, truth)
  lists$solved <- union(lists$solved, rows)
  recalls
}

replace_lists <- function(lists, rows, found) {
  columns <- seq_len(ncol(found$idx)) + lists$self
  lists$idx[rows, columns] <- found$idx
  lists$dist[rows, columns] <- found$dist
}

# A copy of the lists of some `rows`.
some_lists <- function(lists, rows) {
  list(idx = lists$idx[rows, , drop = FALSE], dist = lists$dist[rows, , drop = FALSE])
}

# Solves the rows that have fewer than `k` neighbours, as one has if its IVF lists are that small.
complete_lists <- function(lists, solve, k = ncol(lists$idx)) {
  solve_lists(lists, which(is.na(lists$idx[, k])), solve)
}

# Brings the 0.5% of lists whose last neighbour is farthest to within 0.02 of the `target` recall.
# A batch of under 100 has no such tail, and is left to the checks that each shard's search makes.
#
# `improve(shortfall)` returns TRUE if it has spared many outliers an exact search. It is given
# their ascending `rows`, a `sample` like them that has just been solved, and the `miss_rate` to
# reach.
correct_outliers <- function(lists, solve, target, improve) {
  count <- nrow(lists$idx)
  last <- n_filled(lists)
  if (count < 100 || last == 0) {
    return()
  }
  callbacks <- list(
    last_distances = function() lists$dist[, last],
    correct = function(rows) solve_lists(lists, rows, solve),
    improve = function(rows, sample, miss_rate) {
      rows <- setdiff(rows, lists$solved)
      shortfall <- list(rows = rows, sample = sample, miss_rate = miss_rate)
      if (length(rows) == 0 || !improve(shortfall)) {
        return(FALSE)
      }
      lists$improved <- union(lists$improved, rows)
      complete_lists(lists, solve, last)
      TRUE
    }
  )
  value_or_abort(cpp_correct_outliers(count, target, sample_rows, callbacks))
}

# The mean recall of `lists`, from validation samples that grow until it is within the promised
# tolerance. A call with the same `seed` and `round` draws the same samples.
validate_recall <- function(lists, solve, seed, round) {
  if (n_filled(lists) == 0) {
    return(1)
  }
  count <- nrow(lists$idx)
  value_or_abort(cpp_validate_recall(count, sample_rows, function(size) {
    rows <- draw_rows(size, count, seed, round)
    list_recalls(lists, rows, solve(rows))
  }))
}

# Up to `size` ascending numbers from 1 to `count`. Each `round` of a `seed` draws other numbers.
draw_rows <- function(size, count, seed, round) {
  cpp_draw_rows(min(size, count), count, seed, round)
}

# The target for a step that may cause this `share` of the misses that `recall` allows. For example,
# a quarter of what 0.96 allows gives 0.99. It is raised no higher than a sample can confirm.
inner_recall <- function(recall, share) {
  max(recall, min(1 - share * (1 - recall), best_sampled_recall))
}
