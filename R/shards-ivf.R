# Sorts the rows of shards into IVF lists, and decides which other lists each row must probe.
#
# `ivf` has the k-means `centres`, and the `metric` by which rows are compared with them. A row is a
# *member* of the IVF list of its nearest centre. It *probes* another list if it is searched for
# among that list's members. Its *closeness* to a list is its distance to its nearest centre divided
# by its distance to that list's centre, so it falls from 1 towards 0. A row probes the lists whose
# closeness reaches a threshold: several for a row on a border, and none for one near its centre.

most_probes <- 64
training_rows_per_list <- 256
# The tuning sample looks at no more than this many of a row's neighbours, evenly spaced in rank.
tuning_neighbours <- 32

# Runs k-means on a sample, on one worker, for as many IVF lists as the table has blocks. Metrics
# for which a mean is no centre are clustered as Euclidean. If that suits the data badly, the tuning
# and validation samples show it, since they use the real metric.
train_ivf <- function(run, table, job) {
  count <- min(block_count(table), table$rows)
  size <- max(min(count * training_rows_per_list, table$rows %/% 4), count)
  spec <- list(
    rows = draw_rows(size, table$rows, job$seed, 0),
    count = count,
    metric = if (job$metric %in% c("cosine", "correlation")) job$metric else "euclidean"
  )
  pack <- with_payload(run, table)
  centres <- collect_tasks(run, "clustering", "kmeans_task", list(spec), pack)[[1]]
  list(centres = centres, metric = spec$metric)
}

kmeans_task <- function(args) {
  source <- as_source(unpack_rows(args$payload), FALSE, "data")
  runtime <- runtime_settings(NULL, NULL, progress = FALSE)
  centres <- run_core(function() cpp_find_centres(source, args, runtime), source)
  matrix(centres, args$count, byrow = TRUE)
}

# Matrices of each row's `nearest` IVF lists, in order, and of its `closeness` to each.
nearest_lists_task <- function(args) {
  centres <- args$ivf$centres
  found <- knn_search(
    centres, unpack_rows(args$payload), min(nrow(centres), most_probes),
    metric = args$ivf$metric, method = "exact", progress = FALSE
  )
  closeness <- found$dist[, 1] / found$dist
  closeness[is.nan(closeness)] <- 1
  list(nearest = unname(found$idx), closeness = unname(closeness))
}

# Solves a tuning sample exactly, and notes each row's closeness to the IVF lists that its true
# neighbours are members of. Returns two functions:
# * `threshold_for(loss)` is the threshold of closeness at which that share of the true neighbours
#   lie in lists that are not probed. It is negative if even `most_probes` lists would miss more.
# * `probes_at(threshold)` is the mean number of lists that a row then probes, its own included.
tune_probes <- function(run, search, ivf, seed) {
  table <- search$queries
  sample <- draw_rows(sample_rows, table$rows, seed, 1)
  columns <- ceiling(seq_len(tuning_neighbours) * search$k / tuning_neighbours)
  truth <- solve_exactly(run, search, sample, "measuring recall")$idx[, unique(columns)]
  rows <- sort(unique(c(sample, truth)))
  specs <- lapply(table_blocks(table, rows), function(rows) list(rows = rows, ivf = ivf))
  found <- collect_tasks(run, "routing", "nearest_lists_task", specs, with_payload(run, table))
  nearest <- do.call(rbind, lapply(found, `[[`, "nearest"))
  closeness <- do.call(rbind, lapply(found, `[[`, "closeness"))

  own <- match(sample, rows)
  by_list <- matrix(-1, length(own), nrow(ivf$centres))
  by_list[cbind(seq_along(own), as.vector(nearest[own, ]))] <- closeness[own, ]
  needed <- sort(by_list[cbind(seq_along(own), nearest[match(truth, rows), 1])])
  list(
    threshold_for = function(loss) needed[[floor(loss * length(needed)) + 1]],
    probes_at = function(threshold) sum(closeness[own, ] >= threshold) / length(own)
  )
}

# For each IVF list, its `members`, and its `probing` queries: the other rows whose closeness to it
# is at least `band[1]` and under `band[2]`. The members come as *slices*, of at most
# `slice_rows()`, so that no task gets most of the data. Most lists have one slice.
assign_rows <- function(run, table, ivf, band) {
  specs <- lapply(table_blocks(table), function(rows) list(rows = rows, ivf = ivf, band = band))
  found <- collect_tasks(run, "routing", "assign_task", specs, with_payload(run, table))
  join <- function(field) join_fields(lapply(found, `[[`, field))
  list(
    members = lapply(join("members"), in_even_blocks, slice_rows(table)),
    probing = join("probing")
  )
}

slice_rows <- function(table) {
  2 * table$rows / block_count(table)
}

assign_task <- function(args) {
  found <- nearest_lists_task(args)
  probes <- found$closeness >= args$band[[1]] & found$closeness < args$band[[2]]
  probes[, 1] <- FALSE
  by_list <- function(rows, lists) {
    lapply(split_by_number(rows, lists, nrow(args$ivf$centres)), sort)
  }
  list(
    members = by_list(args$rows, found$nearest[, 1]),
    probing = by_list(args$rows[row(probes)[probes]], found$nearest[probes])
  )
}
