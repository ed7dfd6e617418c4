#' Read and write vector files
#'
#' `read_vectors()` and `write_vectors()` handle the files in which the cuVS, big-ANN and TEXMEX
#' benchmarks keep their vectors and neighbours. The extension of `path`, in any letter case, names
#' the format.
#'
#' @section Formats:
#' | Values | After a header | Each row after its length | Read as |
#' |---|---|---|---|
#' | float32 | `.fbin` | `.fvecs` | double |
#' | int32 | `.ibin` | `.ivecs` | integer |
#' | 0 to 255 | `.u8bin` | `.bvecs` | integer |
#' | -128 to 127 | `.i8bin` | | integer |
#'
#' The header is the number of rows and the number of columns. They and the lengths are 32-bit
#' integers, and everything is little-endian. No format holds names. Files of neighbours count rows
#' from 0, so add 1 after reading one, and subtract 1 from `idx` before writing it. R has no integer
#' for -2,147,483,648, so rows that hold it are read as double, or if lazily as missing.
#'
#' A file whose size disagrees with its header gives an error of class `warpknn_error_format`,
#' before anything is allocated. Lengths are checked in 64 rows spread over the file as it is
#' opened, and in every row as it is read.
#'
#' Writing rounds a double to the nearest float32. A value that the format can't hold is an error:
#' one that is missing or out of range, a fraction in an integer format, or a row so small that
#' float32 would lose its digits. So is a column that rounding would cost over a thousandth of its
#' spread, as it would a day of times in Unix seconds: centre such a column first. The spread is the
#' mean distance from the column's median, without outliers.
#'
#' The file is written under a temporary name and then renamed, so a failure leaves `path` as it
#' was. A symbolic link is followed, and a file that is replaced keeps its permissions.
#'
#' @param path The path of the file.
#' @param ... Must be empty. The arguments that follow must be named in full.
#' @param rows The row numbers to read, such as `1:1000`, or `NULL` for all. With `lazy = TRUE` they
#'   must be consecutive.
#' @param lazy If `TRUE`, no value is read yet. The result stands for the rows in the file, and can
#'   be the `data` or the `queries` of any verb, or a shard in [knn_shards()].
#' @param x One vector a row, in any form that [knn_graph()] takes. It is read a block at a time.
#'
#' @return `read_vectors()` returns a matrix with one vector a row or, with `lazy = TRUE`, an object
#'   of class `warpknn_vectors` that has a [dim()], and that [as.matrix()] reads. `write_vectors()`
#'   returns `path`, invisibly.
#' @export
#' @examples
#' path <- tempfile(fileext = ".fbin")
#' write_vectors(iris[1:4], path)
#' read_vectors(path, rows = 1:3)
#'
#' flowers <- read_vectors(path, lazy = TRUE)
#' flowers
#' knn_graph(flowers, k = 5, threads = 2)
#' unlink(path)
read_vectors <- function(path, ..., rows = NULL, lazy = FALSE) {
  check_no_dots()
  path <- check_path(path)
  lazy <- check_flag(lazy)
  vectors <- open_vectors(path, "path")
  if (!is.null(rows)) {
    check_file_rows(rows, vectors$dim[[1]], lazy)
  }
  if (!lazy) {
    return(read_rows(vectors, rows %||% seq_len(vectors$dim[[1]])))
  }
  if (is.null(rows)) vectors else vectors_range(vectors, rows)
}

#' @rdname read_vectors
#' @export
write_vectors <- function(x, path) {
  check_supplied(x)
  path <- check_path(path)
  format <- vector_format(path, "path")
  table <- as_table(x, FALSE, "x", min_rows = 0)
  call <- environment()
  if (format$prefixed && table$rows == 0) {
    stop_input("{.arg x} must have a row, since this format has no header to give its columns.")
  }
  write_atomically(path, function(temporary) {
    with_connection(temporary, function(to) write_table(table, format, to, call))
  })
}

write_table <- function(table, format, connection, call) {
  report <- progress_reporter(NULL, call)
  read <- function(rows) table_columns(table, rows, call)
  if (!format$prefixed) {
    writeBin(int32_bytes(c(table$rows, table$cols)), connection)
  }
  for (rows in in_blocks(seq_len(table$rows), block_values %/% table$cols)) {
    values <- read(rows)
    check_storable(values, format, rows, call)
    writeBin(encode_rows(values, format), connection)
    if (!is.null(report)) report("writing", rows[[length(rows)]] / table$rows)
  }
  if (format$type == "float32") {
    check_float32_columns(read, table$rows, table$cols, call, table$variables)
  }
}

check_file_rows <- function(rows, count, lazy, call = caller_env()) {
  if (!is_numeric_storage(rows) || is.logical(rows) || anyNA(rows)) {
    stop_must_be(rows, "row numbers, none of them missing", "rows", call)
  }
  check_row_numbers(rows, count, "rows", call)
  if (lazy && length(rows) > 0 && !is_consecutive(rows)) {
    stop_input(
      c(
        "With {.code lazy = TRUE}, {.arg rows} must be consecutive, as {.code 101:200} is.",
        i = "Use {.code lazy = FALSE} to read other rows."
      ),
      call
    )
  }
}
