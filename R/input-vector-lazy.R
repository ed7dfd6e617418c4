# Rows that are still in their file: what `read_vectors(lazy = TRUE)` returns.

is_vectors <- function(x) {
  inherits(x, "warpknn_vectors")
}

#' @export
dim.warpknn_vectors <- function(x) {
  x$dim
}

#' @export
as.matrix.warpknn_vectors <- function(x, ...) {
  file_table(x, "x", environment())
  read_rows(x, seq_len(nrow(x)))
}

#' @export
print.warpknn_vectors <- function(x, ...) {
  writeLines(c(
    sprintf(
      "<warpknn_vectors> of %s and %s, as %s", format_counted(nrow(x), "observation"),
      format_counted(ncol(x), "variable"), x$type
    ),
    paste("File:", x$path)
  ))
  invisible(x)
}

# Narrows lazy `vectors` to some consecutive `rows`, without reading them.
vectors_range <- function(vectors, rows) {
  skipped <- if (length(rows) > 0) rows[[1]] - 1 else 0
  vectors$offset <- vectors$offset + skipped * vectors$stride
  vectors$dim <- c(length(rows), as.integer(ncol(vectors)))
  vectors
}

# What changes when a file is written to or replaced.
file_stamp <- function(path) {
  info <- file.info(path, extra_cols = FALSE)
  c(info$size, as.double(info$mtime))
}

file_table <- function(x, arg, call) {
  file <- unclass(x)
  if (!is_file_layout(file)) {
    stop_input("{.arg {arg}} is damaged. Make it again with {.fn read_vectors}.", call)
  }
  check_unchanged(file, arg, call)
  file$prefixed <- isTRUE(file$prefixed)
  list(dim = file$dim, storage = c(kind = "file", file))
}

check_unchanged <- function(file, arg, call) {
  if (!is.null(file$stamp) && !identical(file$stamp, file_stamp(file$path))) {
    stop_format(
      c(
        "Can't use {.arg {arg}}.",
        x = "{.file {file$path}} has been changed or removed since it was opened.",
        i = "Open it again with {.fn read_vectors} or {.fn knn_shards}."
      ),
      call
    )
  }
}

is_file_layout <- function(file) {
  counts <- c(file$offset, file$stride, file$dim)
  is_string(file$path) && rlang::is_string(file$type, names(vector_types)) &&
    length(file$dim) == 2 && rlang::is_integerish(counts, 4, finite = TRUE) &&
    all(counts >= 0, file$stride %% vector_types[[file$type]]$size == 0)
}
