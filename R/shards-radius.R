# `knn_radius()` for shards. The work is divided by the IVF lists of R/shards-ivf.R where those save
# work, and otherwise as in R/shards-search.R. Each task returns its (query, row) pairs, and the
# caller sorts them into a list for each query.

# As `radius_here()`, where `data` or `queries` is sharded.
radius_of_shards <- function(data, reference, queries, job, runtime, output, call = caller_env()) {
  started <- now()
  run <- new_run(runtime, call, job$metric, reference, queries)
  open_checkpoint(run, list("radius", if (is_index(data)) data))
  search <- list(
    reference = with_targets(reference, data), queries = queries %||% reference,
    allowed = reference[["live"]]
  )
  job$without_own <- is.null(queries)
  find <- function(specs) if (!is.null(specs)) radius_lists(run, search, specs, output)
  found <- unless_refused(find(ivf_radius_specs(run, search, job))) %||%
    find(search_specs(search$reference, search$queries, seq_len(search$queries$rows), job))
  info <- list(
    device = run_devices(run), threads = run$threads, seconds = now() - started, phases = run$phases
  )
  c(found, list(info = c(info, run_info(run))))
}

# Returns `idx` and `dist`, each a list with a vector for each query. Stops as soon as the pairs
# that have arrived show that the result will not fit in memory.
radius_lists <- function(run, search, specs, output) {
  count <- search$queries$rows
  # The tasks' pairs are held until they have been sorted into lists, so an entry needs room in
  # both forms. They are sorted for one block of queries at a time.
  room <- (available_memory() - output$overhead) / (3 * entry_bytes)
  blocks <- table_blocks(search$queries)
  by_task <- vector("list", length(specs))
  entries <- 0
  pack <- function(spec) pack_search(spec, search, run$call)
  run_tasks(run, "scanning", "radius_task", specs, pack, function(pairs, i) {
    block <- (pairs$query - 1L) %/% length(blocks[[1]]) + 1L
    by_task[[i]] <<- lapply(pairs, split_by_number, block, length(blocks))
    entries <<- entries + length(pairs$idx)
    if (entries > room) {
      output$overhead <- output$overhead + 2 * entry_bytes * entries
      stop_oversized(entries / mean(lengths(by_task) > 0), TRUE, output, run$call)
    }
  })

  idx <- dist <- vector("list", count)
  for (rows in blocks) {
    pairs <- join_fields(lapply(by_task, lapply, `[[`, 1))
    by_task <- lapply(by_task, lapply, `[`, -1)
    ranked <- order(pairs$query, pairs$dist, pairs$idx)
    places <- pairs$query[ranked] - rows[[1]] + 1L
    idx[rows] <- split_by_number(pairs$idx[ranked], places, length(rows))
    dist[rows] <- split_by_number(pairs$dist[ranked], places, length(rows))
  }
  list(idx = idx, dist = dist)
}

# Specs that search each IVF list for the queries that may have a member within the radius. Returns
# NULL if lists would save no work.
ivf_radius_specs <- function(run, search, job) {
  if (!may_repay_lists(search) || !has_bounds(run, search)) {
    return(NULL)
  }
  ivf <- train_ivf(run, search$reference, seed = 0)
  radii <- rep(job$radius, search$queries$rows)
  sample <- draw_rows(sample_rows, length(radii), 0, 1)
  if (!bounds_save_work(run, search, ivf, sample, radii[sample])) {
    return(NULL)
  }
  visitors <- find_visitors(run, search, ivf, seq_along(radii), own = TRUE, radii = radii)
  specs <- visit_specs(find_slices(run, search, ivf), visitors, search, job)
  if (length(specs) > 0) specs
}

# Returns three vectors with an element for each pair: its `query`, its row `idx`, and their `dist`.
# Both are numbered as in the whole.
radius_task <- function(args) {
  queries <- open_queries(args)
  join_fields(lapply(args$targets, function(target) {
    found <- knn_radius(
      open_target(target), args$radius,
      queries = queries, metric = args$metric, progress = FALSE
    )
    query <- rep(args$rows, lengths(found$idx))
    place <- unlist(found$idx, use.names = FALSE)
    idx <- target_rows(target, place)
    kept <- (target$filter[place] %||% TRUE) & (!args$without_own | idx != query)
    list(query = query[kept], idx = idx[kept], dist = unlist(found$dist, use.names = FALSE)[kept])
  }))
}
