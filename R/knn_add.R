#' Add rows to an index, or remove them
#'
#' @description
#' Both functions return a new index and leave the old one as it was. Neither rebuilds the graph,
#' and no row is ever renumbered.
#'
#' `knn_add()` finds the neighbours of the new rows and links them in. They take the next row
#' numbers, and are stored under the `precision` that the index was built with. If that was
#' `"auto"` and single precision would change a new value, the new index is in double. Each call
#' copies the index, so add rows in batches. A sparse index stays sparse and a dense one dense,
#' whatever form the new rows have.
#'
#' `knn_remove()` erases the rows' values, so they are in neither the new index nor anything that is
#' saved or exported from it. The old index still holds them. An erased row keeps its number and its
#' room, and until the next `knn_add()` the numbers of the rows that were near it. The next search
#' loads the new index afresh and links the other rows around the gaps, so remove rows in batches
#' too. After many removals a new index of the rest is smaller, and faster to load and search.
#'
#' @param index A [warpknn_index].
#' @param data The new observations, in any form that [knn_index()] takes. Their columns are matched
#'   to the index's as those of queries are in [knn_search()]. A plain vector is one observation,
#'   unless the index has only one column. Only an index of shards takes [knn_shards()].
#' @param rows The row numbers to remove, or a logical vector with an entry for each row that the
#'   index has ever held. A row may be named twice, or have been removed before.
#' @inheritParams knn_graph
#'
#' @return A [warpknn_index].
#' @export
#' @examples
#' index <- knn_index(iris[1:100, 1:4], threads = 2)
#' index <- knn_add(index, iris[101:150, 1:4], threads = 2)
#' index <- knn_remove(index, iris$Species == "setosa")
#' index
#' knn_search(index, iris[c(1, 150), 1:4], k = 3, threads = 2)$idx
knn_add <- function(index,
                    data,
                    ...,
                    transposed = FALSE,
                    device = NULL,
                    threads = NULL,
                    progress = NULL) {
  check_no_dots()
  check_index(index)
  check_supplied(data)
  transposed <- check_flag(transposed)
  kind <- data_kind(index, data)
  if (kind == "shards") {
    stop_input(c(
      "{.arg data} can be shards only if {.arg index} was built from shards.",
      i = "Add the shards one at a time, or build the index from {.fn knn_shards}."
    ))
  }
  old <- as_reference(index, FALSE, "index")
  table <- as_table(data, transposed, "data", min_rows = 0, vector_is_row = old$cols > 1)
  # For an index of one column, each entry of a vector is an observation, transposed or not.
  if (table$is_vector && table$transposed) {
    table <- as_table(data, FALSE, "data", min_rows = 0)
  }
  table <- match_table(table, old)
  runtime <- runtime_settings(device, threads, progress)
  switch(kind,
    index = add_to_index(index, old, table, runtime),
    sharded_index = add_to_manifest(index, old, table, runtime)
  )
}

# `old` describes `index`, and `source` the new rows.
add_to_index <- function(index, old, source, runtime, call = caller_env()) {
  if (source$rows == 0) {
    check_whole_index(index, call)
    # A changed index is always in the current format, and removing no rows converts one.
    return(if (index$format == 1) remove_from_index(index, FALSE, call) else index)
  }
  grown <- list(rows = as.double(old$rows) + source$rows, cols = old$cols)
  check_edge_count(grown$rows, index$degree, call)
  check_index_room(grown, index$degree, sparse = old$is_sparse, call)
  run_core(function() cpp_knn_add(index, source, runtime), source, call = call)
}

#' @rdname knn_add
#' @export
knn_remove <- function(index, rows) {
  check_index(index)
  check_supplied(rows)
  old <- as_reference(index, FALSE, "index")
  removed <- as_row_mask(rows, old$rows, "rows")
  switch(data_kind(index),
    index = remove_from_index(index, removed),
    sharded_index = remove_from_manifest(index, old, removed)
  )
}

# `removed` says for each row whether to remove it, or is FALSE for none.
remove_from_index <- function(index, removed, call = caller_env()) {
  value_or_abort(cpp_knn_remove(index, which(removed) - 1L, host_runtime(call)), call = call)
}
