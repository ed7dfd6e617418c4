# `knn_graph()` for shards, through the IVF lists of R/shards-ivf.R where those save work.
#
# It finds the graph within each IVF list, and searches each list for the rows that probe it. An
# approximate graph then corrects the outliers and measures the recall. If that is short, rows probe
# more lists, and after the last such attempt the graph is solved exactly.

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
  approximate <- named || job$method == "auto" && cpp_is_worth_approximating(table$cols, job)
  has_lists <- named || table$rows >= least_ivf_rows && (approximate || has_bounds(job$metric))

  graph <- if (has_lists && search$k > 0) ivf_graph_of_shards(run, search, job, approximate)
  graph <- graph %||% block_graph_of_shards(run, search, job)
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

# Searches every block for every row.
block_graph_of_shards <- function(run, search, job) {
  table <- search$queries
  if (search$k == 0) {
    check_tables(run)
    lists <- new_lists(table$rows, 1, self = TRUE, table$names)
  } else {
    search[c("k", "self")] <- job[c("k", "self")]
    lists <- solve_exactly(run, search, NULL, "scanning")
  }
  exact_graph(lists, job, list(streamed = isTRUE(lists$info$streamed)))
}

exact_graph <- function(lists, job, settings) {
  settings$exact_rows <- if (job$method == "nndescent" && job$k > job$self) nrow(lists$idx) else 0L
  list(lists = lists, method = "exact", recall = 1, settings = settings)
}

# Returns NULL if it is better to search every block for every row. `search` is as in
# `search_targets()`, and leaves each row out of its own neighbours.
ivf_graph_of_shards <- function(run, search, job, approximate) {
  ivf <- train_ivf(run, search$queries, job)
  sample <- draw_rows(sample_rows, search$queries$rows, job$seed, 1)
  truth <- solve_exactly(run, search, sample, "measuring recall")
  graph <- if (approximate) {
    tuning <- tune_probes(run, search$queries, ivf, sample, truth$idx)
    approximate_ivf_graph(run, search, job, ivf, tuning)
  }
  graph %||% exact_ivf_graph(run, search$queries, job, ivf, sample, truth$dist[, search$k])
}

# Each row probes every list that its neighbours in its own do not rule out. Returns NULL if the
# true `radii` of a `sample` show that those are too many.
exact_ivf_graph <- function(run, table, job, ivf, sample, radii) {
  probing <- function(rows, radii) route_rows(run, table, ivf, rows, reach(radii = radii))$probing
  if (!saves_work(1 + sum(lengths(probing(sample, radii))) / length(sample), ivf)) {
    return(NULL)
  }
  rows <- seq_len(table$rows)
  slices <- as_slices(route_rows(run, table, ivf, rows)$members, table)
  lists <- new_lists(table$rows, job$k, job$self, table$names)
  streamed <- solve_ivf_lists(run, table, slices, job, list(recall = 1), lists)$streamed
  specs <- visit_specs(slices, probing(rows, lists$dist[, job$k]), table, across = TRUE)
  probe_ivf_lists(run, table, specs, job, recall = 1, lists)
  exact_graph(lists, job, list(streamed = streamed, cells = as.integer(ivf$count)))
}

# Returns NULL if exact search is the better way to the target.
approximate_ivf_graph <- function(run, search, job, ivf, tuning) {
  table <- search$queries
  fixed <- fixes_numbers(job$descent)
  scan <- function(rows) solve_exactly(run, search, rows, "scanning")
  measure <- function(rows) solve_exactly(run, search, rows, "measuring recall")
  ratios <- unique(vapply(probing_losses * (1 - job$recall), tuning$ratio_for, numeric(1)))
  graph <- NULL

  for (attempt in seq_along(ratios)) {
    probes <- tuning$probes_at(ratios[[attempt]])
    if (job$method == "auto" && !saves_work(probes, ivf)) break
    graph <- probe_graph(run, table, job, ivf, graph, c(0, ratios)[attempt + 0:1])
    complete_lists(graph$lists, scan)
    if (!fixed) {
      improve <- function(shortfall) probe_outliers(run, table, job, ivf, graph, shortfall)
      correct_outliers(graph$lists, scan, job$recall, improve)
    }

    recall <- validate_recall(graph$lists, measure, job$seed, round = 1 + attempt)
    if (recall >= job$recall || fixed) {
      settings <- c(graph$settings, list(
        cells = as.integer(ivf$count), probes = as.integer(ceiling(probes)),
        exact_rows = length(graph$lists$solved)
      ))
      return(list(lists = graph$lists, method = "cells", recall = recall, settings = settings))
    }
  }
  NULL
}

# Makes the probes of one `band` of ratios, and returns the `graph`: its neighbour `lists`, the
# `slices` of its IVF lists, and some `settings`. If that is NULL, it begins a graph.
probe_graph <- function(run, table, job, ivf, graph, band) {
  inner <- list(recall = inner_recall(job$recall, inner_loss), descent = job$descent)
  first <- is.null(graph)
  # By inner product, a row's best list is seldom the one that it is a member of.
  within <- first && job$metric != "inner_product"
  rows <- seq_len(table$rows)
  routes <- route_rows(run, table, ivf, rows, reach(band, own = first && !within), members = first)
  graph <- graph %||% list(
    lists = new_lists(table$rows, job$k, job$self, table$names),
    slices = as_slices(routes$members, table)
  )
  if (within) {
    graph$settings <- solve_ivf_lists(run, table, graph$slices, job, inner, graph$lists)
  }
  done <- c(graph$lists$solved, graph$lists$improved)
  specs <- visit_specs(graph$slices, routes$probing, table, across = within, done)
  probe_ivf_lists(run, table, specs, job, inner$recall, graph$lists)
  graph
}

# As `improve()` in `correct_outliers()`. The outliers start again, and search exactly as many lists
# as their sample shows that they need, their own included.
probe_outliers <- function(run, table, job, ivf, graph, shortfall) {
  lists <- graph$lists
  others <- seq_len(job$k - job$self) + job$self
  neighbours <- lists$idx[shortfall$sample, others, drop = FALSE]
  tuning <- tune_probes(run, table, ivf, shortfall$sample, neighbours)
  ratio <- tuning$ratio_for(shortfall$miss_rate)
  if (!saves_work(tuning$probes_at(ratio), ivf)) {
    return(FALSE)
  }
  rows <- shortfall$rows
  routes <- route_rows(run, table, ivf, rows, reach(c(0, ratio), lists$dist[rows, job$k], TRUE))
  lists$idx[rows, others] <- NA
  lists$dist[rows, others] <- NA
  specs <- visit_specs(graph$slices, routes$probing, table)
  probe_ivf_lists(run, table, specs, job, recall = 1, lists)
  TRUE
}
