# Shards as one table of rows, and the parts that it is cut into.

# A part of the work takes about this many values, and sharded work has at least this many parts.
part_values <- 2^28
least_parts <- 8
# More shards do not make more parts if that would leave each with fewer rows than this.
least_part_rows <- 1024

# As `as_source()`, for shards too. The description also has the source of each of the `shards`, of
# which a plain container is the only one, and the `offsets` of their rows.
as_table <- function(x, transposed, arg, call = caller_env(), min_rows = 1, vector_is_row = FALSE) {
  if (!is_shards(x)) {
    source <- as_source(x, transposed, arg, call, min_rows, vector_is_row)
    return(c(source, list(shards = list(source), offsets = 0L, sharded = FALSE)))
  }
  shards <- lapply(seq_along(x$shards), function(i) {
    as_source(x$shards[[i]], transposed, sprintf("%s[[%d]]", arg, i), call, min_rows = 0)
  })
  shards <- match_shards(shards, call)
  rows <- counts_of(shards, "rows")
  if (sum(rows) < min_rows || sum(rows) > max_observations) {
    stop_extent(sum(rows), max_observations, "observation", arg, call)
  }
  names <- unlist(lapply(shards, `[[`, "names"))
  list(
    is_vector = FALSE,
    rows = as.integer(sum(rows)),
    cols = shards[[1]]$cols,
    names = if (length(names) == sum(rows)) names,
    variables = Find(Negate(is.null), lapply(shards, `[[`, "variables")),
    transposed = transposed,
    arg = arg,
    shards = shards,
    offsets = as.integer(cumsum(rows) - rows),
    sharded = TRUE,
    checkpoint = x$checkpoint
  )
}

# As `match_columns()`. A table whose columns take the order of `reference` is marked as `matched`.
match_table <- function(table, reference, call, against = "index") {
  order <- match_columns(table, reference, call, against)$order
  if (!is.null(order)) {
    table$matched <- TRUE
    table$shards <- lapply(table$shards, function(shard) {
      shard$order <- (shard$order %||% seq_along(order))[order]
      shard
    })
  }
  table
}

is_on_disk <- function(table) {
  all(vapply(table$shards, function(shard) is_vectors(shard$values), logical(1)))
}

# The number of parts to cut a table into. It never depends on the plan, so no result does.
part_count <- function(table) {
  by_shards <- min(length(table$shards), table$rows %/% least_part_rows)
  by_size <- ceiling(as.double(table$rows) * table$cols / part_values)
  max(if (table$sharded) least_parts, by_shards, by_size, 1)
}

# Some row numbers, in pieces no larger than one of those parts.
in_parts <- function(table, rows = seq_len(table$rows)) {
  in_even_blocks(rows, table$rows / part_count(table))
}

# The shard of each row. An empty shard shares its offset with the next, which wins.
shard_of <- function(table, rows) {
  findInterval(rows - 1L, table$offsets)
}

counts_of <- function(sources, field) {
  vapply(sources, function(source) as.double(source[[field]]), numeric(1))
}

# Gives each source the `order` in which its columns are those of the first one with names.
match_shards <- function(shards, call) {
  model <- Find(function(shard) !is.null(shard$variables), shards) %||% shards[[1]]
  lapply(shards, match_columns, model, call, against = model$arg)
}
