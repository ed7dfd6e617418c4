# kMaxRows and kMaxCols of the core.
max_observations <- 2^30 - 1
max_variables <- 2^30

# Describes a container for `open_source()` in the glue, from its attributes alone: the core is the
# first to read the values. `rows`, `cols`, `names` and `variables` are those of the table of
# observations, so they are swapped if `transposed`. `order` is for `match_columns()`.
as_source <- function(x,
                      transposed,
                      arg = caller_arg(x),
                      call = caller_env(),
                      min_rows = 1,
                      vector_is_row = FALSE) {
  if (is.object(x) && is.data.frame(x)) {
    table <- data_frame_source(x, arg, call)
  } else {
    table <- matrix_source(x, vector_is_row, arg, call)
    transposed <- transposed && (is.matrix(x) || !vector_is_row)
  }
  observations <- if (transposed) 2 else 1
  rows <- table$dim[[observations]]
  cols <- table$dim[[3 - observations]]
  if (rows < min_rows || rows > max_observations) {
    stop_extent(rows, max_observations, "observation", arg, call)
  }
  if (cols < 1 || cols > max_variables) {
    stop_extent(cols, max_variables, "variable", arg, call)
  }
  list(
    values = x,
    rows = rows,
    cols = cols,
    names = table$dimnames[[observations]],
    variables = table$dimnames[[3 - observations]],
    order = NULL,
    transposed = transposed,
    arg = arg
  )
}

# Whether the stored doubles, integers or logicals are the values themselves. Factors, dates and
# times say no through `is.numeric()`. integer64 says yes, but keeps integers in a double's bits.
is_numeric_storage <- function(x) {
  (is.double(x) || is.integer(x) || is.logical(x)) &&
    (!is.object(x) || (is.numeric(x) || is.logical(x)) && !inherits(x, "integer64"))
}

matrix_source <- function(x, vector_is_row, arg, call) {
  if (!is_numeric_storage(x) || length(dim(x)) > 2 || is.object(x) && inherits(x, "dist")) {
    stop_input(
      c(
        "{.arg {arg}} can't be {describe(x)}.",
        i = "Use a double, integer or logical matrix or vector, or a data frame of such columns."
      ),
      call
    )
  }
  if (is.matrix(x)) {
    list(dim = dim(x), dimnames = dimnames(x))
  } else if (vector_is_row) {
    list(dim = c(1, length(x)), dimnames = list(NULL, names(x)))
  } else {
    list(dim = c(length(x), 1), dimnames = list(names(x), NULL))
  }
}

data_frame_source <- function(x, arg, call) {
  usable <- vapply(unclass(x), is_usable_column, logical(1), USE.NAMES = FALSE)
  if (!all(usable)) {
    stop_unusable_columns(x, which(!usable), arg, call)
  }
  has_row_names <- .row_names_info(x) > 0
  list(
    dim = c(.row_names_info(x, 2L), length(usable)),
    dimnames = list(if (has_row_names) row.names(x), names(x))
  )
}

# A matrix of one column, which is what `scale()` leaves in a data frame, is as good as a vector.
is_usable_column <- function(column) {
  is_numeric_storage(column) && all(dim(column)[-1] == 1)
}

stop_unusable_columns <- function(x, positions, arg, call) {
  shown <- positions[seq_len(min(length(positions), 5))]
  labels <- rlang::names2(x)[shown]
  labels <- ifelse(nzchar(labels), encodeString(labels, quote = "`"), shown)
  kinds <- vapply(unclass(x)[shown], describe_column, character(1))
  faults <- sprintf("Column %s is %s.", labels, kinds)
  hidden <- length(positions) - length(shown)
  stop_input(
    c(
      "Every column of {.arg {arg}} must be a double, integer or logical vector.",
      # Names are data: they must not be read as cli markup.
      rlang::set_names(sprintf("{faults[[%d]]}", seq_along(faults)), "x"),
      x = if (hidden > 0) "{hidden} more column{?s} can't be used.",
      i = "Drop such columns, or convert them to numbers."
    ),
    call
  )
}

describe_column <- function(column) {
  if (is.matrix(column) && ncol(column) != 1) {
    return(sprintf("a matrix of %s columns", format_count(ncol(column))))
  }
  sprintf("of class <%s>", c(setdiff(class(column), "AsIs"), typeof(column))[[1]])
}

stop_extent <- function(size, max, noun, arg, call) {
  if (size == 0) {
    stop_input("{.arg {arg}} must have at least one {noun}.", call)
  }
  stop_input(
    "{.arg {arg}} must have at most {format_count(max)} {noun}s, not {format_count(size)}.",
    call
  )
}
