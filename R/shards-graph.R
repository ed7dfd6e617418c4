# `knn_graph()` for shards.

# Returns what `cpp_knn_graph()` does, for a table of shards.
graph_of_shards <- function(table, job, runtime, call = caller_env()) {
  run <- new_run(runtime, call, job$metric, table)
  open_checkpoint(run, list("graph", job))
  search <- list(
    reference = with_targets(table), queries = table, k = job$k - job$self, self = FALSE
  )
  graph <- if (search$k > 0) search_by_lists(run, search, job)
  graph <- graph %||% graph_by_blocks(run, search, job)
  named <- job$method == "nndescent"
  settings <- list(
    streamed = FALSE, cells = 0L, rescanned_rows = 0L, direct_rows = 0L, degree = 0L,
    intermediate_degree = 0L, probes = 0L, iterations = 0L, exact_rows = 0L
  )
  settings[names(graph$settings)] <- graph$settings
  if (named && graph$method == "exact" && search$k > 0) {
    settings$exact_rows <- table$rows
  }
  list(
    idx = graph$lists$idx, dist = graph$lists$dist, recall = graph$recall,
    method = if (named) job$method else graph$method,
    device = run_devices(run), threads = run$threads,
    settings = c(settings, run_info(run)), phases = run$phases
  )
}

# Searches every block for every row.
graph_by_blocks <- function(run, search, job) {
  table <- search$queries
  if (search$k == 0) {
    check_tables(run)
    lists <- new_lists(table$rows, 1, self = TRUE, table$names)
  } else {
    search[c("k", "self")] <- job[c("k", "self")]
    lists <- solve_exactly(run, search, NULL, "scanning")
  }
  settings <- list(streamed = isTRUE(lists$info$streamed))
  list(lists = lists, method = "exact", recall = 1, settings = settings)
}
