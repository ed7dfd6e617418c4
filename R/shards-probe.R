# A graph of shards, or a search of them for many queries, through the IVF lists of R/shards-ivf.R.
#
# Each query is searched for in its own list, and then in the others that it probes. An exact search
# probes all that the neighbours in its own do not rule out. An approximate one probes as far as a
# sample shows to be needed, corrects the outliers and measures the recall. If that is short,
# queries probe more lists, and after the last such attempt the search is exact.
#
# `search` is as in `search_targets()`, and in a graph it leaves each row out of its own neighbours.
# `job` has the `k`, `self`, `method`, `recall`, `seed` and `descent` of `knn_graph()`. The work in
# progress is a *state*: the neighbour `lists`, the `slices` of the IVF lists, and some `settings`.

# The misses that the target allows are shared out. The searches within IVF lists may cause
# `inner_loss` of them. The lists that a query does not probe may cause `probing_losses[i]` of them,
# in attempt `i`.
inner_loss <- 1 / 4
probing_losses <- c(0.6, 0.25, 0.05)

# Returns the `lists`, the `method` that made them, their `recall` and `settings` for `info`.
# Returns NULL if it is better to search every block for every query.
search_by_lists <- function(run, search, job) {
  approximate <- may_approximate(search, job)
  is_useful <- may_repay_lists(search) && (approximate || has_bounds(run, search))
  if (!is_useful && job$method != "nndescent") {
    return(NULL)
  }
  unless_refused({
    ivf <- train_ivf(run, search$reference, job$seed)
    sample <- draw_rows(sample_rows, search$queries$rows, job$seed, 1)
    truth <- solve_exactly(run, search, sample, "measuring recall")
    found <- if (approximate) {
      probe_to_recall(run, search, job, ivf, tune_probes(run, search, ivf, sample, truth$idx))
    }
    found %||% probe_exactly(run, search, job, ivf, sample, truth$dist[, search$k])
  })
}

may_approximate <- function(search, job) {
  # No bound serves inner products here, however few the columns are.
  cols <- if (job$metric == "inner_product") .Machine$integer.max else search$queries$cols
  job$method == "nndescent" || job$method == "auto" && cpp_is_worth_approximating(cols, job)
}

# Returns NULL if the true `radii` of a `sample` rule out too little.
probe_exactly <- function(run, search, job, ivf, sample, radii) {
  if (!has_bounds(run, search) || !bounds_save_work(run, search, ivf, sample, radii)) {
    return(NULL)
  }
  exact <- list(recall = 1)
  state <- start_probes(run, search, job, ivf, exact, band = c(0, 0))
  rows <- seq_len(search$queries$rows)
  visitors <- find_visitors(run, search, ivf, rows, own = FALSE, radii = state$lists$dist[, job$k])
  probe_lists(run, search, state, visitors, exact)
  settings <- list(streamed = state$lists$streamed, cells = as.integer(ivf$count))
  list(lists = state$lists, method = "exact", recall = 1, settings = settings)
}

# Returns NULL if exact search is the better way to the target.
probe_to_recall <- function(run, search, job, ivf, tuning) {
  fixed <- fixes_numbers(job$descent)
  inner <- list(recall = inner_recall(job$recall, inner_loss), descent = job$descent)
  scan <- function(rows) solve_exactly(run, search, rows, "scanning")
  measure <- function(rows) solve_exactly(run, search, rows, "measuring recall")
  ratios <- unique(vapply(probing_losses * (1 - job$recall), tuning$ratio_for, numeric(1)))

  for (attempt in seq_along(ratios)) {
    band <- c(0, ratios)[attempt + 0:1]
    probes <- tuning$probes_at(band[[2]])
    if (job$method == "auto" && !saves_work(probes, ivf)) break
    if (attempt == 1) {
      state <- start_probes(run, search, job, ivf, inner, band)
    } else {
      rows <- setdiff(seq_len(search$queries$rows), c(state$lists$solved, state$lists$improved))
      probe_lists(run, search, state, find_visitors(run, search, ivf, rows, FALSE, band), inner)
    }
    complete_lists(state$lists, scan)
    improve <- function(shortfall) probe_outliers(run, search, ivf, state, shortfall, band[[2]])
    if (!fixed) correct_outliers(state$lists, scan, job$recall, improve)

    recall <- validate_recall(state$lists, measure, job$seed, round = 1 + attempt)
    if (recall >= job$recall || fixed) {
      settings <- c(state$settings, list(
        cells = as.integer(ivf$count), probes = as.integer(ceiling(probes)),
        exact_rows = length(state$lists$solved), streamed = state$lists$streamed
      ))
      return(list(lists = state$lists, method = "cells", recall = recall, settings = settings))
    }
  }
  NULL
}

# Returns the state once every query has probed its own list and those in a `band` of ratios.
# `inner` has the `recall` to reach within each list, and `descent` if NN-descent was named.
start_probes <- function(run, search, job, ivf, inner, band) {
  queries <- search$queries
  # In a graph, a row is a member of its own list. But not under the inner product, where a row and
  # a query are different points.
  within <- !is.null(search$self) && job$metric != "inner_product"
  routes <- route_all(run, search, ivf, own = !within, band)
  lists <- new_lists(queries$rows, job$k, job$self, queries$names)
  lists$streamed <- FALSE
  state <- list(lists = lists, slices = routes$slices)
  if (within) {
    state$settings <- solve_slices(run, queries, state, job, inner)
  }
  probe_lists(run, search, state, routes$visitors, inner, across = within)
  state
}

# Searches each list for its `visitors`, as in `visit_specs()`. None may have probed it before,
# since a merge must not be offered a neighbour twice.
probe_lists <- function(run, search, state, visitors, inner, across = FALSE) {
  job <- list(
    k = search$k, metric = run$metric, method = "auto", recall = inner$recall,
    without_own = !is.null(search$self)
  )
  specs <- visit_specs(state$slices, visitors, search, job, across)
  pack <- function(spec) pack_search(spec, search, run$call)
  run_tasks(run, "scanning cells", "search_task", specs, pack, function(found, i) {
    take_answers(run, state$lists, specs[[i]]$rows, found, merge_infos(found$infos))
  })
}

# Merges what a task has `found` for some `rows`, and notes from its `info` whether it was streamed.
take_answers <- function(run, lists, rows, found, info) {
  merge_lists(lists, rows, found, run$runtime)
  lists$streamed <- lists$streamed || info$streamed
}

# Finds the graph within each slice, largest first. Returns the settings for `info`, each the
# largest that any slice used.
solve_slices <- function(run, table, state, job, inner) {
  slices <- Filter(function(rows) length(rows) > 1, unlist(state$slices, recursive = FALSE))
  specs <- lapply(slices[order(-lengths(slices))], function(rows) c(inner, list(rows = rows)))
  pack <- with_payload(run, table, job = job)
  settings <- c(degree = 0L, intermediate_degree = 0L, iterations = 0L)
  run_tasks(run, "solving cells", "slice_graph_task", specs, pack, function(found, i) {
    take_answers(run, state$lists, specs[[i]]$rows, found, found$info)
    settings <<- pmax(settings, unlist(found$info[names(settings)]))
  })
  as.list(settings)
}

slice_graph_task <- function(args) {
  job <- args$job
  found <- knn_graph(
    unpack_rows(args$payload), min(job$k - job$self, length(args$rows) - 1),
    metric = job$metric, self = FALSE,
    method = if (is.null(args$descent)) "auto" else do.call(nn_descent, args$descent),
    recall = args$recall, seed = job$seed, progress = FALSE
  )
  idx <- array(args$rows[found$idx], dim(found$idx))
  list(idx = idx, dist = unname(found$dist), info = found$info)
}

# As `improve()` in `correct_outliers()`. The outliers start again, and search exactly as many lists
# as their sample shows that they need, but at least those up to the ratio that they had `reached`.
probe_outliers <- function(run, search, ivf, state, shortfall, reached) {
  lists <- state$lists
  others <- seq_len(search$k) + lists$self
  neighbours <- lists$idx[shortfall$sample, others, drop = FALSE]
  tuning <- tune_probes(run, search, ivf, shortfall$sample, neighbours)
  ratio <- max(tuning$ratio_for(shortfall$miss_rate), reached)
  if (!saves_work(tuning$probes_at(ratio), ivf)) {
    return(FALSE)
  }
  rows <- shortfall$rows
  radii <- if (has_bounds(run, search)) lists$dist[rows, ncol(lists$dist)]
  visitors <- find_visitors(run, search, ivf, rows, own = TRUE, c(0, ratio), radii)
  lists$idx[rows, others] <- NA
  lists$dist[rows, others] <- NA
  probe_lists(run, search, state, visitors, list(recall = 1))
  TRUE
}
