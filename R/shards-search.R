# `knn_search()` for shards, and the exact searches that the graph of shards is built on.
#
# The rows to be searched are divided into *targets*: the blocks of a table, or the shards of an
# index. Each task searches some targets for one block of queries, and the caller merges the
# answers. A target has its number of `rows` and their `offset` in the whole. A target of an index
# also has that `index`, or the `path` of its file.

# Returns what `cpp_search_index()` does, where `index` or `queries` is sharded. `plan` is from
# `search_plan()`, and `filter` is NULL or row numbers.
search_shards <- function(index, plan, queries, filter, runtime, call) {
  started <- now()
  reference <- with_targets(plan$reference, index)
  job <- plan$job
  allowed <- reference[["live"]]
  if (!is.null(filter)) {
    allowed <- row_mask(filter, reference$rows, call) & (allowed %||% TRUE)
  }
  run <- new_run(runtime, call, job$metric, reference, queries)
  open_checkpoint(run, list("search", job, allowed, if (is_index(index)) index))

  search <- list(reference = reference, queries = queries, allowed = allowed, k = job$k)
  found <- probe_shards(run, search, job) %||%
    search_to_recall(run, search, job, plan$method, plan$fixed)
  info <- found$info
  info[c("device", "seconds", "phases")] <- list(run_devices(run), now() - started, run$phases)
  list(idx = found$idx, dist = found$dist, info = c(threads = run$threads, info, run_info(run)))
}

# As `search_to_recall()`, through IVF lists. Returns NULL if those would save no work, or if the
# user has asked for a beam search.
probe_shards <- function(run, search, job) {
  job <- c(job, list(self = FALSE, seed = 0))
  found <- if (job$method != "cagra") search_by_lists(run, search, job)
  if (is.null(found)) {
    return(NULL)
  }
  info <- merge_infos(list())
  known <- intersect(names(info), names(found$settings))
  info[c("method", "recall", known)] <- c(found[c("method", "recall")], found$settings[known])
  list(idx = found$lists$idx, dist = found$lists$dist, info = info)
}

# Adds the `targets` to a `reference`, which describes `data`. A table gets one for each block of
# `table_blocks()`, and an ordinary index is one target. An index of shards has its own already.
with_targets <- function(reference, data = NULL) {
  rows <- as.integer(reference$rows)
  if (!is_index(data)) {
    size <- as.integer(even_size(rows, rows / block_count(reference)))
    reference$targets <- lapply(seq.int(0L, rows - 1L, by = size), function(offset) {
      list(offset = offset, rows = min(size, rows - offset))
    })
  } else if (!is_sharded_index(data)) {
    reference$targets <- list(list(offset = 0L, rows = rows, index = data))
  }
  reference
}

# Returns the `idx`, `dist` and `info` of a search. Each target aims above the recall that the
# merged answers must have. If those fall short all the same, the search is repeated exactly, unless
# the user has `fixed` the numbers of the method.
#
# The recall of a large batch is measured on a validation sample. For a small batch that would be an
# exact search, so each target's own estimate of its misses is used. The merged answers can't miss
# more than the sum of those. They are measured only if that bound is under the target, or is too
# far from 1 to place the truth within `recall_tolerance`.
search_to_recall <- function(run, search, job, method, fixed) {
  count <- search$queries$rows
  large <- count >= validated_queries
  least_trusted <- max(job$recall, 1 - recall_tolerance)
  recall <- if (fixed) {
    job$recall
  } else if (large) {
    inner_recall(job$recall, share = 1 / 2)
  } else {
    inner_recall(least_trusted, share = 1 / length(search$reference$targets))
  }
  if (identical(method, "auto") && !cpp_is_worth_approximating(search$queries$cols, job)) {
    method <- "exact"
  }
  found <- search_targets(run, c(search, list(method = method, recall = recall)), "searching")
  info <- found$info
  if (info$method == "exact") {
    return(found)
  }

  if (!fixed) {
    scan <- function(rows) solve_exactly(run, search, rows, "scanning")
    improve <- function(shortfall) search_outliers(run, search, found, shortfall)
    correct_outliers(found, scan, job$recall, improve)
    info$exact_rows <- max(info$exact_rows, length(found$solved))
  }
  info[c("recall", "estimated")] <- list(1 - found$loss, TRUE)
  if (large || info$recall < least_trusted) {
    solve <- function(rows) solve_exactly(run, search, rows, "measuring recall")
    info$recall <- validate_recall(found, solve, seed = 0, round = 0)
    info$estimated <- FALSE
  }
  if (info$recall < job$recall && !fixed) {
    found <- solve_exactly(run, search, NULL, "scanning")
    info[c("recall", "exact_rows")] <- list(1, as.integer(count))
  }
  list(idx = found$idx, dist = found$dist, info = info)
}

# As `improve()` in `correct_outliers()`. The outliers are a batch of their own, with a higher
# target. Their sample goes with them, to show whether the merged answers reach it.
search_outliers <- function(run, search, found, shortfall) {
  rows <- sort(c(shortfall$rows, shortfall$sample))
  recall <- inner_recall(1 - shortfall$miss_rate, share = 1 / 2)
  again <- c(search, list(rows = rows, method = "auto", recall = recall))
  again <- search_targets(run, again, "searching")
  truth <- some_lists(found, shortfall$sample)
  reached <- mean(list_recalls(again, match(shortfall$sample, rows), truth))
  is_enough <- reached >= 1 - shortfall$miss_rate
  if (is_enough) {
    replace_lists(found, shortfall$rows, some_lists(again, match(shortfall$rows, rows)))
  }
  is_enough
}

# The exact lists of the queries numbered `rows`, or of all of them if that is NULL.
solve_exactly <- function(run, search, rows, phase) {
  search_targets(run, c(search, list(rows = rows, method = "exact", recall = 1)), phase)
}

# Searches every target, and returns the merged lists (see R/shards-lists.R) with their `info`, and
# their `loss`: the sum of the recall that each target says it lost. `search` has:
# * `reference`, from `with_targets()`, and `queries`, a table.
# * `k`, `method` and `recall`, as in `knn_search()`.
# * `rows`, the numbers of the queries to answer, or NULL for all.
# * `allowed`, which says for each row whether it may be returned, or NULL for all.
# * `self`, which is NULL unless the queries are the reference itself. Then it says whether each
#   query comes first in its own list, or is left out.
search_targets <- function(run, search, phase) {
  queries <- search$queries
  rows <- search$rows %||% seq_len(queries$rows)
  whole <- is.null(search$rows)
  lists <- new_lists(length(rows), search$k, isTRUE(search$self), if (whole) queries$names)
  job <- list(
    k = search$k - isTRUE(search$self), metric = run$metric, method = search$method,
    recall = search$recall, without_own = !is.null(search$self)
  )
  specs <- search_specs(search$reference, queries, rows, job)
  infos <- vector("list", length(specs))
  pack <- function(spec) pack_search(spec, search, run$call)
  run_tasks(run, phase, "search_task", specs, pack, function(found, i) {
    merge_lists(lists, specs[[i]]$places, found, run$runtime)
    infos[i] <<- list(found$infos)
  })
  lost <- vapply(infos, function(task) sum(1 - counts_of(task, "recall")), numeric(1))
  lists$loss <- sum(lost * lengths(lapply(specs, `[[`, "rows"))) / max(length(rows), 1)
  lists$info <- merge_infos(unlist(infos, recursive = FALSE))
  lists
}

# A spec for each pair of a block of `rows` and a group of targets. `places` are the positions of
# the block in `rows`. With many blocks, a task takes many targets in turn, which keeps the number
# of tasks from growing with the square of the shards. Specs with the same targets are consecutive,
# so a worker seldom has to load another index.
search_specs <- function(reference, queries, rows, job) {
  # A sample has few rows, so it stays in one block, and the targets alone divide the work.
  is_sample <- length(rows) < queries$rows && length(rows) * queries$cols < block_values * 16
  blocks <- if (is_sample) list(seq_along(rows)) else table_blocks(queries, seq_along(rows))
  count <- length(reference$targets)
  most <- if (is.null(reference$shards)) 1 else length(blocks)
  # Targets that are in memory travel with the task, which limits how many it can take.
  if (most > 1 && !all(vapply(reference$shards, function(one) is_vectors(one$values), NA))) {
    most <- min(most, task_values * count / reference$rows / reference$cols)
  }
  specs <- lapply(in_even_blocks(seq_len(count), max(floor(most), 1)), function(targets) {
    lapply(blocks, function(places) {
      list(places = places, rows = rows[places], targets = targets, job = job)
    })
  })
  unlist(specs, recursive = FALSE)
}

# The arguments of a task, which has the numbers of its queries as `rows`. A spec that has the
# `members` of an IVF list takes those as its one target.
pack_search <- function(spec, search, call) {
  reference <- search$reference
  targets <- if (is.null(spec$members)) {
    reference$targets[spec$targets]
  } else {
    list(list(members = spec$members, rows = length(spec$members)))
  }
  targets <- lapply(targets, function(target) {
    rows <- target_rows(target, seq_len(target$rows))
    if (!is.null(reference$shards)) {
      target$payload <- pack_rows(reference, rows, call)
    }
    target$filter <- search$allowed[rows]
    target
  })
  queries <- pack_rows(search$queries, spec$rows, call)
  c(spec$job, list(queries = queries, rows = spec$rows, targets = targets))
}

# The numbers in the whole of the rows at some `places` of a target.
target_rows <- function(target, places) {
  target$members[places] %||% (places + target$offset)
}

open_target <- function(target) {
  if (is.null(target$payload)) target_index(target) else unpack_rows(target$payload)
}

# Places arrive with their longitude first. They say so by name, since an index may not have.
open_queries <- function(args) {
  if (args$metric != "haversine") {
    return(unpack_rows(args$queries))
  }
  places <- unpack_matrix(args$queries)
  colnames(places) <- c("lon", "lat")
  places
}

search_task <- function(args) {
  queries <- open_queries(args)
  lists <- new_lists(nrow(queries), args$k)
  infos <- list()
  for (target in args$targets) {
    if (identical(target$removed, target$rows)) next
    index <- open_target(target)
    k <- min(args$k + args$without_own, if (is_index(index)) index$live_rows else target$rows)
    found <- knn_search(
      index, queries, k,
      metric = args$metric, filter = target$filter, method = args$method, recall = args$recall,
      progress = FALSE
    )
    found$idx[] <- target_rows(target, c(found$idx))
    if (args$without_own) found$idx[which(found$idx == args$rows)] <- NA
    merge_lists(lists, seq_len(nrow(queries)), found, host_runtime())
    infos <- c(infos, list(found$info))
  }
  list(idx = lists$idx, dist = lists$dist, infos = infos)
}

# The `info` of the whole search is that of the target with the lowest recall.
merge_infos <- function(infos) {
  info <- list(
    method = "exact", recall = 1, estimated = FALSE, itopk = 0L, width = 0L, edges = 0L,
    max_iterations = 0, blocks = NA_character_, persistent = FALSE, streamed = FALSE, probes = 0L,
    exact_rows = 0L
  )
  approximate <- Filter(function(one) one$method != "exact", infos)
  if (length(approximate) > 0) {
    info <- approximate[[which.min(counts_of(approximate, "recall"))]][names(info)]
  }
  info$streamed <- any(counts_of(infos, "streamed") > 0)
  info
}
