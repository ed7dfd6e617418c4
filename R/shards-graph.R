# `knn_graph()` for shards: exact, or approximate through the IVF lists of R/shards-ivf.R.
#
# The approximate graph finds the graph within each IVF list, and searches each list for the rows
# that probe it. It then corrects the outliers and measures the recall. If that is short, rows probe
# more lists, and after the last such attempt the graph is solved exactly.

# "auto" is exact below this many rows, or if a row would probe more than this share of the lists.
least_ivf_rows <- 10000
most_probed_share <- 1 / 2

# The misses that the target allows are shared out. The searches within IVF lists may cause
# `inner_loss` of them. The lists that a row does not probe may cause `probing_losses[i]` of them,
# in attempt `i`.
inner_loss <- 1 / 4
probing_losses <- c(0.6, 0.25, 0.05)

# Returns what `cpp_knn_graph()` does, for a table of shards.
graph_of_shards <- function(table, job, runtime, call = caller_env()) {
  run <- new_run(runtime, call, job$metric, table)
  open_checkpoint(run, list("graph", job))
  search <- list(
    reference = with_targets(table), queries = table, k = job$k - job$self, self = FALSE
  )
  named <- job$method == "nndescent"
  worthwhile <- table$rows >= least_ivf_rows && cpp_is_worth_approximating(table$cols, job$recall)
  approximate <- named || job$method == "auto" && worthwhile

  graph <- if (approximate && search$k > 0) ivf_graph_of_shards(run, search, job)
  graph <- graph %||% exact_graph_of_shards(run, search, job)
  settings <- list(
    streamed = FALSE, cells = 0L, rescanned_rows = 0L, direct_rows = 0L, degree = 0L,
    intermediate_degree = 0L, probes = 0L, iterations = 0L, exact_rows = 0L
  )
  settings[names(graph$settings)] <- graph$settings
  list(
    idx = graph$lists$idx, dist = graph$lists$dist, recall = graph$recall,
    method = if (named) job$method else graph$method,
    device = run_devices(run), threads = run$threads,
    settings = c(settings, run_info(run)), phases = run$phases
  )
}

exact_graph_of_shards <- function(run, search, job) {
  table <- search$queries
  if (search$k == 0) {
    check_tables(run)
    lists <- new_lists(table$rows, 1, self = TRUE, table$names)
  } else {
    search[c("k", "self")] <- job[c("k", "self")]
    lists <- solve_exactly(run, search, NULL, "scanning")
  }
  settings <- list(
    streamed = isTRUE(lists$info$streamed),
    exact_rows = if (job$method == "nndescent" && search$k > 0) table$rows else 0L
  )
  list(lists = lists, method = "exact", recall = 1, settings = settings)
}

# Returns NULL if exact search is the better way to the target. `search` is as in
# `search_targets()`, and leaves each row out of its own neighbours.
ivf_graph_of_shards <- function(run, search, job) {
  table <- search$queries
  ivf <- train_ivf(run, table, job)
  tuning <- tune_probes(run, search, ivf, job$seed)
  fixed <- fixes_numbers(job$descent)
  scan <- function(rows) solve_exactly(run, search, rows, "scanning")
  measure <- function(rows) solve_exactly(run, search, rows, "measuring recall")
  lists <- NULL
  settings <- list(cells = nrow(ivf$centres))
  previous <- Inf

  for (attempt in seq_along(probing_losses)) {
    threshold <- tuning$threshold_for(probing_losses[[attempt]] * (1 - job$recall))
    probes <- tuning$probes_at(threshold)
    if (job$method == "auto" && any(threshold < 0, probes > most_probed_share * settings$cells)) {
      return(NULL)
    }
    if (threshold == previous) next
    settings$probes <- as.integer(ceiling(probes))
    # A later attempt adds only the probes that the earlier ones did not make.
    assignments <- assign_rows(run, table, ivf, c(threshold, previous))
    if (is.null(lists)) {
      lists <- new_lists(table$rows, job$k, job$self, table$names)
      settings <- c(settings, solve_ivf_lists(run, table, assignments$members, job, lists))
    }
    probe_ivf_lists(run, table, assignments, job, lists, first = attempt == 1)
    # A row has too few neighbours if its IVF lists have fewer than k members in all.
    solve_lists(lists, which(is.na(lists$idx[, job$k])), scan)
    if (!fixed) correct_outliers(lists, scan, job$recall)

    recall <- validate_recall(lists, measure, job$seed, round = 1 + attempt)
    if (recall >= job$recall || fixed) {
      settings$exact_rows <- length(lists$solved)
      return(list(lists = lists, method = "cells", recall = recall, settings = settings))
    }
    previous <- threshold
  }
  NULL
}

# Finds the graph within each slice of `members`, largest first, and merges it into `lists`. Returns
# the settings for `info`, each the largest that any slice used.
solve_ivf_lists <- function(run, table, members, job, lists) {
  slices <- Filter(function(rows) length(rows) > 1, unlist(members, recursive = FALSE))
  specs <- lapply(slices[order(-lengths(slices))], function(rows) list(rows = rows))
  pack <- with_payload(run, table, job = job)
  settings <- c(streamed = 0L, degree = 0L, intermediate_degree = 0L, iterations = 0L)
  run_tasks(run, "solving cells", "ivf_graph_task", specs, pack, function(found, i) {
    merge_lists(lists, specs[[i]]$rows, found, run$runtime)
    settings <<- pmax(settings, unlist(found$info[names(settings)]))
  })
  c(list(streamed = settings[["streamed"]] > 0), as.list(settings[-1]))
}

ivf_graph_task <- function(args) {
  job <- args$job
  found <- knn_graph(
    unpack_rows(args$payload), min(job$k - job$self, length(args$rows) - 1),
    metric = job$metric, self = FALSE,
    method = if (is.null(job$descent)) "auto" else do.call(nn_descent, job$descent),
    recall = inner_recall(job$recall, inner_loss), seed = job$seed, progress = FALSE
  )
  renumber(found, args$rows)
}

# A result among some `rows`, with the row numbers of the whole table.
renumber <- function(found, rows) {
  list(idx = array(rows[found$idx], dim(found$idx)), dist = unname(found$dist), info = found$info)
}

# Searches each slice for the queries that probe its IVF list and, in the `first` attempt, for the
# members of the list's other slices. Rows that are solved exactly already are left out, since a
# merge must not be offered a neighbour twice.
probe_ivf_lists <- function(run, table, assignments, job, lists, first) {
  specs <- list()
  for (ivf_list in seq_along(assignments$members)) {
    slices <- assignments$members[[ivf_list]]
    for (i in seq_along(slices)) {
      queries <- sort(c(assignments$probing[[ivf_list]], if (first) unlist(slices[-i])))
      blocks <- in_even_blocks(queries[!queries %in% lists$solved], slice_rows(table))
      specs <- c(specs, lapply(blocks, function(rows) list(members = slices[[i]], rows = rows)))
    }
  }
  pairs <- vapply(specs, function(spec) prod(lengths(spec)), numeric(1))
  specs <- specs[order(-pairs)]
  pack <- function(spec) {
    list(
      members = spec$members, job = job, payload = pack_rows(table, spec$members, run$call),
      queries = pack_rows(table, spec$rows, run$call)
    )
  }
  run_tasks(run, "scanning cells", "probe_task", specs, pack, function(found, i) {
    merge_lists(lists, specs[[i]]$rows, found, run$runtime)
  })
}

probe_task <- function(args) {
  job <- args$job
  k <- min(job$k - job$self, length(args$members))
  found <- knn_search(
    unpack_rows(args$payload), unpack_rows(args$queries), k,
    metric = job$metric, recall = inner_recall(job$recall, inner_loss), progress = FALSE
  )
  renumber(found, args$members)
}
