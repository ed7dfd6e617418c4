# The graph of shards. docs/design.md describes the route by cells.

# "auto" is exact below this many rows, or if a row would visit more than this share of the cells.
least_routed_rows <- 10000
most_visited_share <- 1 / 2

# Shares of the recall that the target allows to be lost: within cells, and in each attempt to the
# cells that a row does not visit.
inner_loss <- 1 / 4
routing_losses <- c(0.6, 0.25, 0.05)

# What `cpp_knn_graph()` returns, for a table of shards.
graph_of_shards <- function(table, job, runtime, given, call = caller_env()) {
  run <- new_run(runtime, given, search_work(table, NULL, job$metric), call)
  open_checkpoint(run, list("graph", job))
  search <- list(
    reference = with_targets(table), queries = table, k = job$k - job$self, self = FALSE
  )
  named <- job$method == "nndescent"
  large <- table$rows >= least_routed_rows && table$cols > most_exact_cols
  routed <- named || job$method == "auto" && large

  graph <- if (routed && search$k > 0) graph_by_cells(run, search, job)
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

# NULL if exact search is the better way to the target. `search` is that of the other rows.
graph_by_cells <- function(run, search, job) {
  table <- search$queries
  router <- train_router(run, table, job)
  cells <- nrow(router$centres)
  steering <- steer(run, search, router, job$seed)
  fixed <- fixes_numbers(job$descent)
  lists <- NULL
  settings <- list(cells = cells, exact_rows = 0L)
  below <- Inf

  for (attempt in seq_along(routing_losses)) {
    lowest <- steering$closeness_for(routing_losses[[attempt]] * (1 - job$recall))
    visits <- steering$visits_at(lowest)
    if (job$method == "auto" && any(lowest < 0, visits > most_visited_share * cells)) {
      return(NULL)
    }
    if (lowest == below) next
    settings$probes <- as.integer(ceiling(visits))
    routes <- route_rows(run, table, router, c(lowest, below))
    if (is.null(lists)) {
      lists <- new_lists(table$rows, job$k, job$self, table$names)
      settings <- c(settings, solve_cells(run, table, routes$members, job, lists))
    }
    visit_cells(run, table, routes, job, lists, first = attempt == 1)
    scan <- function(rows) solve_exactly(run, search, rows, "scanning")
    # Some rows may have met too few others in their cells.
    solve_lists(lists, which(is.na(lists$idx[, job$k])), scan)
    if (!fixed) solve_outliers(lists, scan)

    solve <- function(rows) solve_exactly(run, search, rows, "measuring recall")
    recall <- audit_recall(lists, solve, job$seed, round = 1 + attempt)
    if (recall >= job$recall || fixed) {
      settings$exact_rows <- length(lists$solved)
      return(list(lists = lists, method = "cells", recall = recall, settings = settings))
    }
    below <- lowest
  }
  NULL
}

# Merges the graph of each slice into `lists`. Returns the largest settings that one ended with.
solve_cells <- function(run, table, members, job, lists) {
  slices <- Filter(function(rows) length(rows) > 1, unlist(members, recursive = FALSE))
  specs <- lapply(slices[order(-lengths(slices))], function(rows) list(rows = rows))
  pack <- with_parcel(run, table, job = job)
  settings <- c(streamed = 0L, degree = 0L, intermediate_degree = 0L, iterations = 0L)
  run_parts(run, "solving cells", "cell_part", specs, pack, function(found, i) {
    merge_lists(lists, specs[[i]]$rows, found, run$runtime)
    settings <<- pmax(settings, unlist(found$info[names(settings)]))
  })
  c(list(streamed = settings[["streamed"]] > 0), as.list(settings[-1]))
}

cell_part <- function(args) {
  job <- args$job
  found <- knn_graph(
    unpack_rows(args$parcel), min(job$k - job$self, length(args$rows) - 1),
    metric = job$metric, self = FALSE,
    method = if (is.null(job$descent)) "auto" else do.call(nn_descent, job$descent),
    recall = inner_recall(job$recall, inner_loss), seed = job$seed, progress = FALSE
  )
  renumber(found, args$rows)
}

renumber <- function(found, rows) {
  list(idx = array(rows[found$idx], dim(found$idx)), dist = unname(found$dist), info = found$info)
}

# Searches each slice for the visitors of its cell and, the `first` time, for the members of the
# cell's other slices. Rows that are `solved` stay at home.
visit_cells <- function(run, table, routes, job, lists, first) {
  specs <- list()
  for (cell in seq_along(routes$members)) {
    slices <- routes$members[[cell]]
    for (i in seq_along(slices)) {
      visitors <- sort(c(routes$visitors[[cell]], if (first) unlist(slices[-i])))
      blocks <- in_even_blocks(visitors[!visitors %in% lists$solved], slice_rows(table))
      specs <- c(specs, lapply(blocks, function(rows) list(members = slices[[i]], rows = rows)))
    }
  }
  pairs <- vapply(specs, function(spec) prod(lengths(spec)), numeric(1))
  specs <- specs[order(-pairs)]
  pack <- function(spec) {
    list(
      members = spec$members, job = job, parcel = pack_rows(table, spec$members, run$call),
      queries = pack_rows(table, spec$rows, run$call)
    )
  }
  run_parts(run, "scanning cells", "visit_part", specs, pack, function(found, i) {
    merge_lists(lists, specs[[i]]$rows, found, run$runtime)
  })
}

visit_part <- function(args) {
  job <- args$job
  k <- min(job$k - job$self, length(args$members))
  found <- knn_search(
    unpack_rows(args$parcel), unpack_rows(args$queries), k,
    metric = job$metric, recall = inner_recall(job$recall, inner_loss), progress = FALSE
  )
  renumber(found, args$members)
}
