#' Write an index for hnswlib
#'
#' @description
#' `write_hnsw()` saves an index in the format of hnswlib, so an index that was built on a GPU can
#' be served by RcppHNSW, or by hnswlib in C++ or Python, without warpknn.
#'
#' The index's graph becomes the lowest level. The upper levels of an HNSW graph (Malkov and
#' Yashunin, 2016) are built over a sample of the rows, under the options of [warpknn-package].
#' The labels are the row numbers less 1, which RcppHNSW adds back. Of a removed row the file holds
#' only its label, marked as deleted.
#'
#' The file records neither the metric nor the number of variables, so its reader must be told:
#'
#' | Metric | hnswlib's space | RcppHNSW's class | Its distance |
#' |---|---|---|---|
#' | `"euclidean"` | `"l2"` | `HnswL2` | The square of warpknn's |
#' | `"cosine"` | `"cosine"` | `HnswCosine` | The same as warpknn's |
#' | `"inner_product"` | `"ip"` | `HnswIp` | One more than warpknn's |
#'
#' @section Limits:
#' * hnswlib has no other metric. For correlation, subtract each row's mean from the data and from
#'   the queries, and use the cosine.
#' * It stores dense rows in single precision. If that would cost a column over a thousandth of its
#'   spread, as it would a time in seconds, there is an error. Centre such a column first.
#' * Its files are in the byte order of the machine that wrote them.
#' * The index of [knn_shards()] has several graphs, and can't be written.
#'
#' The file is written under a temporary name and then renamed, so a failure leaves `path` as it
#' was.
#'
#' @param index A [warpknn_index].
#' @param path The path of the file.
#'
#' @return `path`, invisibly.
#' @references Malkov, Yu. A. and Yashunin, D. A. (2016). Efficient and robust approximate nearest
#'   neighbor search using Hierarchical Navigable Small World graphs. arXiv:1603.09320.
#' @export
#' @examples
#' x <- as.matrix(iris[1:4])
#' path <- tempfile(fileext = ".hnsw")
#' write_hnsw(knn_index(x, threads = 2), path)
#'
#' if (requireNamespace("RcppHNSW", quietly = TRUE)) {
#'   served <- methods::new(RcppHNSW::HnswL2, ncol(x), path)
#'   RcppHNSW::hnsw_search(x[1:2, ], served, k = 3, ef = 50)$idx
#' }
#' unlink(path)
write_hnsw <- function(index, path) {
  check_index(index)
  path <- check_path(path)
  if (data_kind(index) == "sharded_index") {
    stop_input(c(
      "{.arg index} can't be an index of shards, since a file of hnswlib holds one graph.",
      i = "Build an index of each shard, and write each."
    ))
  }
  about <- check_whole_index(index)
  metric <- about$metric
  if (!metric %in% c("euclidean", "cosine", "inner_product")) {
    stop_input(c(
      "{.arg index} must have a metric that hnswlib has, not {.val {metric}}.",
      i = "Build it with {.val euclidean}, {.val cosine} or {.val inner_product}.",
      i = if (metric == "correlation") "Correlation is the cosine of rows less their means."
    ))
  }
  if (about$live_rows == 0) {
    stop_input("{.arg index} must have a row to write, but has had all its rows removed.")
  }
  runtime <- runtime_settings(NULL, NULL, NULL)
  call <- environment()
  check_hnsw_columns(index, about, call)
  write_atomically(path, function(temporary) {
    write <- function() cpp_write_hnsw(index, enc2native(temporary), runtime)
    if (!run_core(write, list(arg = "index"), call = call)) {
      stop_unwritten(path, "Writing failed part of the way through.", call)
    }
  })
}

# Refuses an index that would lose too much in hnswlib's float32. `about` is its description from
# `check_whole_index()`.
check_hnsw_columns <- function(index, about, call) {
  read <- function(rows) value_or_abort(cpp_live_rows(index, rows, host_runtime(call)), call = call)
  # Under the cosine, rows are scaled before they are rounded, so even floats lose digits. One scale
  # for all rows shows that loss, and keeps each column's spread.
  scale <- if (about$metric == "cosine") sqrt(2) * max(abs(read(1L))) else 1
  read_scaled <- function(rows) read(rows) / scale
  check_float32_columns(read_scaled, about$live_rows, about$cols, call, about$variables)
}
