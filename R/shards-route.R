# Sorts the rows of shards into cells, and learns which other cells each must visit.

most_probes <- 64
training_rows_per_cell <- 256
kmeans_iterations <- 8
steering_rows <- 2048
steering_neighbours <- 32

# The `centres` of the cells, and the `metric` by which rows find theirs. Means are centres only for
# these metrics, and any other is routed as Euclidean, which the measured recall guards.
train_router <- function(run, table, job) {
  cells <- min(part_count(table), table$rows)
  spec <- list(
    rows = draw_rows(
      max(min(cells * training_rows_per_cell, table$rows %/% 4), cells), table$rows, job$seed, 0
    ),
    cells = cells,
    metric = if (job$metric %in% c("cosine", "correlation")) job$metric else "euclidean"
  )
  pack <- with_parcel(run, table)
  centres <- collect_parts(run, "clustering", "cluster_part", list(spec), pack)[[1]]
  list(centres = centres, metric = spec$metric)
}

cluster_part <- function(args) {
  x <- unpack_matrix(args$parcel)
  router <- list(
    centres = x[round(seq(1, nrow(x), length.out = args$cells)), , drop = FALSE],
    metric = args$metric
  )
  for (iteration in seq_len(kmeans_iterations)) {
    homes <- nearest_cells(x, router, 1)$cells[, 1]
    used <- sort(unique(homes))
    means <- rowsum(x, homes) / tabulate(homes)[used]
    # A mean may have no direction, and then the centre stays.
    origin <- if (args$metric == "correlation") means[, 1] else 0
    usable <- args$metric == "euclidean" | rowSums(abs(means - origin) > 1e-280) > 0
    router$centres[used[usable], ] <- means[usable, ]
  }
  router$centres
}

# Each row's nearest `cells`, and the `closeness` of each: the distance to the nearest centre over
# the distance to its own, from 1 down to 0.
nearest_cells <- function(x, router, probes = min(nrow(router$centres), most_probes)) {
  found <- knn_search(
    router$centres, x, probes,
    metric = router$metric, method = "exact", progress = FALSE
  )
  closeness <- found$dist[, 1] / found$dist
  closeness[is.nan(closeness)] <- 1
  list(cells = unname(found$idx), closeness = unname(closeness))
}

# Learns from a sample how close a cell must be to be worth a visit. `closeness_for(loss)` loses
# that share of the true neighbours, and is negative if no closeness would do. `visits_at()` gives
# the mean number of cells that a row then visits, its own included.
steer <- function(run, search, router, seed) {
  table <- search$queries
  sample <- draw_rows(steering_rows, table$rows, seed, 1)
  columns <- ceiling(seq_len(steering_neighbours) * search$k / steering_neighbours)
  truth <- solve_exactly(run, search, sample, "measuring recall")$idx[, unique(columns)]
  rows <- sort(unique(c(sample, truth)))
  specs <- lapply(in_parts(table, rows), function(rows) list(rows = rows, router = router))
  near <- collect_parts(run, "routing", "probe_part", specs, with_parcel(run, table))
  cells <- do.call(rbind, lapply(near, `[[`, "cells"))
  closeness <- do.call(rbind, lapply(near, `[[`, "closeness"))

  own <- match(sample, rows)
  by_cell <- matrix(-1, length(own), nrow(router$centres))
  by_cell[cbind(seq_along(own), as.vector(cells[own, ]))] <- closeness[own, ]
  needed <- sort(by_cell[cbind(seq_along(own), cells[match(truth, rows), 1])])
  list(
    closeness_for = function(loss) needed[[floor(loss * length(needed)) + 1]],
    visits_at = function(lowest) sum(closeness[own, ] >= lowest) / length(own)
  )
}

probe_part <- function(args) {
  nearest_cells(unpack_rows(args$parcel), args$router)
}

# For each cell, its `members`, and its `visitors`: the other rows whose closeness to it is in the
# half-open `band`. A cell is cut into slices, so that none is much larger than a part.
route_rows <- function(run, table, router, band) {
  specs <- lapply(in_parts(table), function(rows) list(rows = rows, router = router, band = band))
  routes <- collect_parts(run, "routing", "route_part", specs, with_parcel(run, table))
  join <- function(field) unname(join_fields(lapply(routes, `[[`, field)))
  list(
    members = lapply(join("members"), in_even_blocks, slice_rows(table)),
    visitors = join("visitors")
  )
}

slice_rows <- function(table) {
  2 * table$rows / part_count(table)
}

route_part <- function(args) {
  near <- probe_part(args)
  visits <- near$closeness >= args$band[[1]] & near$closeness < args$band[[2]]
  visits[, 1] <- FALSE
  by_cell <- function(rows, cells) {
    lapply(split(rows, factor(cells, seq_len(nrow(args$router$centres)))), sort)
  }
  list(
    members = by_cell(args$rows, near$cells[, 1]),
    visitors = by_cell(args$rows[row(visits)[visits]], near$cells[visits])
  )
}
