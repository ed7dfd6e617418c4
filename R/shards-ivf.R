# Sorts the rows of shards into IVF lists, and decides which lists each query must probe. The rules
# are the core's, and src/core/batched/routing.h explains *own list*, *member* and *ratio*.
#
# `ivf` has the `count` of lists, the `metric` by which rows are compared with their centres, and
# the fields of `cpp_find_centres()`. A query *probes* a list if it is searched for among the
# members. `search` is as in `search_targets()`.

# Lists save no work below this many rows, or if a query would probe more than this share of them.
least_ivf_rows <- 10000
most_probed_share <- 1 / 2
# Making them costs about as much as searching one block for this many queries for each row.
setup_queries <- 4

training_rows_per_list <- 256
# Tuning looks at no more than this many of a query's neighbours, evenly spaced in rank.
tuning_neighbours <- 32

# Whether the sizes of a search leave room for lists to save work. An index has no rows to sort.
may_repay_lists <- function(search) {
  table <- search$reference
  rows <- if (is.null(search$allowed)) table$rows else sum(search$allowed)
  !is.null(table$shards) && table$sharded && rows >= max(least_ivf_rows, search$k) &&
    search$queries$rows * block_count(table) >= setup_queries * table$rows
}

saves_work <- function(probes, ivf) {
  probes <= most_probed_share * ivf$count
}

# Whether a query's distance to its neighbours can rule lists out. Products are no distances.
# Hamming's rows are clustered as Euclidean, which gives better centres. And sparse rows are about
# equally far from every centre.
has_bounds <- function(run, search) {
  is_sparse <- vapply(search$reference$shards, is_sparse_source, logical(1))
  !run$metric %in% c("inner_product", "hamming") && !any(is_sparse)
}

# Returns `code`, or NULL if a task refuses its rows. A list may hold only rows that are too small
# to be compared with some query. The search of every block that follows then answers, or else
# raises the error.
unless_refused <- function(code) {
  tryCatch(code, warpknn_error_input = function(cnd) if (!is.null(cnd[["path"]])) stop(cnd))
}

# Runs k-means on a sample, on one worker, for as many IVF lists as the table has blocks.
train_ivf <- function(run, table, seed) {
  count <- min(block_count(table), table$rows)
  size <- max(min(count * training_rows_per_list, table$rows %/% 4), count)
  ivf <- list(count = count, metric = if (run$metric == "hamming") "euclidean" else run$metric)
  spec <- c(ivf, list(rows = draw_rows(size, table$rows, seed, 0)))
  c(ivf, collect_tasks(run, "clustering", "kmeans_task", list(spec), with_payload(run, table))[[1]])
}

# Calls an export of src/r_shards_ivf.cpp for the rows of a task.
on_payload <- function(export, args) {
  source <- as_source(unpack_rows(args$payload), FALSE, "data")
  runtime <- runtime_settings(NULL, NULL, progress = FALSE)
  run_core(function() export(source, args, runtime), source)
}

kmeans_task <- function(args) {
  on_payload(cpp_find_centres, args)
}

members_task <- function(args) {
  split_by_number(args$rows, on_payload(cpp_own_lists, args), args$count)
}

visitors_task <- function(args) {
  lapply(on_payload(cpp_route_rows, args), function(places) args$rows[sort(places)])
}

both_task <- function(args) {
  c(members_task(args), visitors_task(args))
}

ratios_task <- function(args) {
  on_payload(cpp_list_ratios, args)
}

# The values of the task `fun` for each block of some ascending `rows`. `fields(places)` gives
# further arguments for the block of `rows[places]`.
route_blocks <- function(run, table, ivf, fun, rows, fields = function(places) NULL) {
  specs <- lapply(table_blocks(table, seq_along(rows)), function(places) {
    c(ivf, fields(places), list(rows = rows[places]))
  })
  collect_tasks(run, "routing", fun, specs, with_payload(run, table))
}

# The members of each list, among some ascending `rows` of the reference.
find_members <- function(run, search, ivf, rows) {
  join_fields(route_blocks(run, search$reference, ivf, "members_task", rows))
}

# The members of each list among all the rows that may be returned, cut into *slices* so that no
# task gets most of the data. Most lists have one slice.
find_slices <- function(run, search, ivf) {
  rows <- if (is.null(search$allowed)) seq_len(search$reference$rows) else which(search$allowed)
  as_slices(find_members(run, search, ivf, rows), search)
}

as_slices <- function(members, search) {
  lapply(members, in_even_blocks, slice_rows(search$reference))
}

slice_rows <- function(table) {
  2 * table$rows / block_count(table)
}

# For each list, those of the queries numbered `rows` that probe it. A query probes its `own` list
# if that is set, and the others whose ratios are above `band[1]` and at most `band[2]`. It skips
# any that has no member within its entry of `radii`.
find_visitors <- function(run, search, ivf, rows, own, band = c(0, Inf), radii = NULL) {
  fields <- function(places) {
    c(list(own = own, band = band), if (!is.null(radii)) list(radii = radii[places]))
  }
  join_fields(route_blocks(run, search$queries, ivf, "visitors_task", rows, fields))
}

# `find_slices()` and `find_visitors()` for every query. In a graph they share one pass.
route_all <- function(run, search, ivf, own, band) {
  rows <- seq_len(search$queries$rows)
  if (is.null(search$self)) {
    visitors <- find_visitors(run, search, ivf, rows, own, band)
    return(list(slices = find_slices(run, search, ivf), visitors = visitors))
  }
  fields <- function(places) list(own = own, band = band)
  both <- join_fields(route_blocks(run, search$queries, ivf, "both_task", rows, fields))
  members <- seq_len(ivf$count)
  list(slices = as_slices(both[members], search), visitors = both[-members])
}

# Whether lists save work for a `sample` of queries that probe every list within their `radii`.
bounds_save_work <- function(run, search, ivf, sample, radii) {
  visitors <- find_visitors(run, search, ivf, sample, own = TRUE, radii = radii)
  saves_work(sum(lengths(visitors)) / length(sample), ivf)
}

# Notes the ratios of the IVF lists that hold the true neighbours of an ascending `sample` of the
# queries, which are the rows of the matrix `neighbours`. Returns two functions:
# * `ratio_for(loss)` is the ratio to probe to, for that share of the neighbours to be missed.
# * `probes_at(ratio)` is the mean number of lists that a query then probes, its own included.
tune_probes <- function(run, search, ivf, sample, neighbours) {
  columns <- ceiling(seq_len(tuning_neighbours) * ncol(neighbours) / tuning_neighbours)
  neighbours <- neighbours[, unique(columns), drop = FALSE]
  members <- find_members(run, search, ivf, sort(unique(c(neighbours))))
  own_lists <- rep(seq_along(members), lengths(members))[match(neighbours, unlist(members))]
  ratios <- matrix(unlist(route_blocks(run, search$queries, ivf, "ratios_task", sample)), ivf$count)
  needed <- sort(ratios[cbind(own_lists, c(row(neighbours)))], decreasing = TRUE)
  list(
    ratio_for = function(loss) needed[[floor(loss * length(needed)) + 1]],
    probes_at = function(ratio) sum(ratios <= ratio) / length(sample)
  )
}

# Specs for `pack_search()`: one for each of the `slices` of a list and each block of that list's
# `visitors`, the largest first. If `across`, the members of a list visit its other slices too.
visit_specs <- function(slices, visitors, search, job, across = FALSE) {
  specs <- list()
  for (ivf_list in seq_along(slices)) {
    own <- slices[[ivf_list]]
    for (i in seq_along(own)) {
      rows <- sort(c(visitors[[ivf_list]], if (across) unlist(own[-i])))
      specs <- c(specs, lapply(in_even_blocks(rows, slice_rows(search$queries)), function(rows) {
        list(members = own[[i]], rows = rows, job = job)
      }))
    }
  }
  pairs <- vapply(specs, function(spec) as.double(length(spec$members)) * length(spec$rows), 0)
  specs[order(-pairs)]
}
