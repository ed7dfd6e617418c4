# Sorts the rows of shards into IVF lists, and decides which other lists each row must probe. The
# rules are the core's, and src/core/batched/routing.h explains *own list*, *member* and *ratio*.
#
# `ivf` has the `count` of lists, their k-means `centres`, and the `metric` by which rows are
# compared with those. A row *probes* another list if it is searched for among that list's members.

# Lists save no work below this many rows, or if a row would probe more than this share of them.
least_ivf_rows <- 10000
most_probed_share <- 1 / 2

training_rows_per_list <- 256
# Tuning looks at no more than this many of a row's neighbours, evenly spaced in rank.
tuning_neighbours <- 32

# Whether a distance of this metric rules lists out. Products are no distances, and Hamming's rows
# are clustered as Euclidean, since that gives better centres.
has_bounds <- function(metric) {
  !metric %in% c("inner_product", "hamming")
}

saves_work <- function(probes, ivf) {
  probes <= most_probed_share * ivf$count
}

# Runs k-means on a sample, on one worker, for as many IVF lists as the table has blocks.
train_ivf <- function(run, table, job) {
  count <- min(block_count(table), table$rows)
  size <- max(min(count * training_rows_per_list, table$rows %/% 4), count)
  ivf <- list(count = count, metric = if (job$metric == "hamming") "euclidean" else job$metric)
  spec <- c(ivf, list(rows = draw_rows(size, table$rows, job$seed, 0)))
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

ratios_task <- function(args) {
  on_payload(cpp_list_ratios, args)
}

# Which lists a row probes: those whose ratios are above `band[1]` and at most `band[2]`, and its
# `own` if that is set. It skips any that has no member within its entry of `radii`.
reach <- function(band = c(0, Inf), radii = NULL, own = FALSE) {
  list(band = band, radii = radii, own = own)
}

# For each IVF list, its `members` among some ascending `rows` if those are wanted, and the rows
# that are `probing` it if there is a `reach()`.
route_rows <- function(run, table, ivf, rows, reach = NULL, members = is.null(reach)) {
  specs <- lapply(table_blocks(table, seq_along(rows)), function(places) {
    reach$radii <- if (has_bounds(run$metric)) reach$radii[places]
    c(ivf, reach, list(rows = rows[places], members = members))
  })
  routes <- collect_tasks(run, "routing", "route_task", specs, with_payload(run, table))
  lapply(c(members = "members", probing = "probing"), function(field) {
    join_fields(lapply(routes, `[[`, field))
  })
}

route_task <- function(args) {
  members <- probing <- rep(list(integer()), args$count)
  if (args$members) {
    members <- split_by_number(args$rows, on_payload(cpp_own_lists, args), args$count)
  }
  if (!is.null(args$band)) {
    probing <- lapply(on_payload(cpp_route_rows, args), function(own) args$rows[sort(own)])
  }
  list(members = members, probing = probing)
}

# Notes the ratios of the IVF lists that hold the true neighbours of an ascending `sample`, which
# are the rows of the matrix `neighbours`. Returns two functions:
# * `ratio_for(loss)` is the ratio to probe to, for that share of the neighbours to be missed.
# * `probes_at(ratio)` is the mean number of lists that a row then probes, its own included.
tune_probes <- function(run, table, ivf, sample, neighbours) {
  columns <- ceiling(seq_len(tuning_neighbours) * ncol(neighbours) / tuning_neighbours)
  neighbours <- neighbours[, unique(columns), drop = FALSE]
  members <- route_rows(run, table, ivf, sort(unique(c(neighbours))))$members
  own_lists <- rep(seq_along(members), lengths(members))[match(neighbours, unlist(members))]

  specs <- lapply(table_blocks(table, sample), function(rows) c(ivf, list(rows = rows)))
  found <- collect_tasks(run, "routing", "ratios_task", specs, with_payload(run, table))
  ratios <- matrix(unlist(found), ivf$count)
  needed <- sort(ratios[cbind(own_lists, c(row(neighbours)))], decreasing = TRUE)
  list(
    ratio_for = function(loss) needed[[floor(loss * length(needed)) + 1]],
    probes_at = function(ratio) sum(ratios <= ratio) / length(sample)
  )
}

# Cuts each list's members into *slices*, so that no task gets most of the data.
as_slices <- function(members, table) {
  lapply(members, in_even_blocks, slice_rows(table))
}

slice_rows <- function(table) {
  2 * table$rows / block_count(table)
}

# Finds the graph within each of the `slices` of every list, largest first, and merges it into
# `lists`. Returns the settings for `info`, each the largest that any slice used. `inner` has the
# `recall` to reach, and the settings of NN-descent as `descent` if that was named.
solve_ivf_lists <- function(run, table, slices, job, inner, lists) {
  slices <- Filter(function(rows) length(rows) > 1, unlist(slices, recursive = FALSE))
  specs <- lapply(slices[order(-lengths(slices))], function(rows) c(inner, list(rows = rows)))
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
    method = if (is.null(args$descent)) "auto" else do.call(nn_descent, args$descent),
    recall = args$recall, seed = job$seed, progress = FALSE
  )
  renumber(found, args$rows)
}

# A result among some `rows`, with the row numbers of the whole table.
renumber <- function(found, rows) {
  list(idx = array(rows[found$idx], dim(found$idx)), dist = unname(found$dist), info = found$info)
}

# A spec for each of the `slices` of a list, as `members`, and each block of that list's `visitors`,
# as `rows`. The largest come first. If `across`, the members of a list visit its other slices too.
# The rows in `done` visit none.
visit_specs <- function(slices, visitors, queries, across = FALSE, done = NULL) {
  specs <- list()
  for (ivf_list in seq_along(slices)) {
    own <- slices[[ivf_list]]
    for (i in seq_along(own)) {
      rows <- sort(c(visitors[[ivf_list]], if (across) unlist(own[-i])))
      blocks <- in_even_blocks(rows[!rows %in% done], slice_rows(queries))
      specs <- c(specs, lapply(blocks, function(rows) list(members = own[[i]], rows = rows)))
    }
  }
  specs[order(-vapply(specs, function(spec) prod(lengths(spec)), numeric(1)))]
}

# Runs the `specs` of `visit_specs()` for a graph, at this `recall`, and merges the answers into
# `lists`. No row may have visited the same members before, since a merge must not be offered a
# neighbour twice.
probe_ivf_lists <- function(run, table, specs, job, recall, lists) {
  specs <- lapply(specs, c, list(recall = recall))
  pack <- function(spec) {
    payload <- pack_rows(table, spec$members, run$call)
    c(spec, list(job = job, payload = payload, queries = pack_rows(table, spec$rows, run$call)))
  }
  run_tasks(run, "scanning cells", "probe_task", specs, pack, function(found, i) {
    merge_lists(lists, specs[[i]]$rows, found, run$runtime)
  })
}

# A query that is one of the members does not find itself.
probe_task <- function(args) {
  job <- args$job
  k <- min(job$k - job$self + any(args$rows %in% args$members), length(args$members))
  found <- knn_search(
    unpack_rows(args$payload), unpack_rows(args$queries), k,
    metric = job$metric, recall = args$recall, progress = FALSE
  )
  found <- renumber(found, args$members)
  found$idx[found$idx == args$rows] <- NA
  found
}
