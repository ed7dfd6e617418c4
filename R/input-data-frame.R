# Describes a data frame for `as_source()`, and explains the mistakes that come of loading one from
# a text file: columns of text, and row numbers that were read as a variable.

data_frame_table <- function(x, arg, call) {
  usable <- vapply(unclass(x), is_usable_column, logical(1), USE.NAMES = FALSE)
  if (!all(usable)) {
    stop_unusable_columns(x, which(!usable), arg, call)
  }
  if (starts_with_row_numbers(x)) {
    warn_row_numbers(x, arg, call)
  }
  has_row_names <- .row_names_info(x) > 0
  list(
    dim = c(.row_names_info(x, 2L), length(usable)),
    dimnames = list(if (has_row_names) row.names(x), names(x)),
    storage = list(kind = "columns", values = x)
  )
}

# A matrix of one column, which is what `scale()` leaves in a data frame, is as good as a vector.
is_usable_column <- function(column) {
  (is_numeric_storage(column) || is.raw(column)) && all(dim(column)[-1] == 1)
}

# `write.csv()` and pandas write row numbers under an empty heading, for which each reader makes up
# a name. They would swamp every distance.
starts_with_row_numbers <- function(x) {
  if (length(x) < 2) {
    return(FALSE)
  }
  names <- rlang::names2(x)
  made_up <- names[[1]] %in% c("X", "...1", "Unnamed: 0", "Unnamed..0") ||
    names[[1]] == "V1" && inherits(x, "data.table") && !grepl("^V[2-9]", names[[2]])
  first <- .subset2(x, 1)
  made_up && length(first) > 2 && rlang::is_integerish(first) && !anyDuplicated(first)
}

warn_row_numbers <- function(x, arg, call) {
  warn_warpknn(
    c(
      "Column {.var {names(x)[[1]]}} of {.arg {arg}} looks like row numbers from a file, but counts
       as a variable.",
      i = "Drop it with {.code {arg}[, -1]}. If it is a variable, give it another name."
    ),
    "warpknn_warning_input", call
  )
}

stop_unusable_columns <- function(x, positions, arg, call) {
  shown <- positions[seq_len(min(length(positions), 5))]
  names <- rlang::names2(x)
  labels <- ifelse(nzchar(names[shown]), encodeString(names[shown], quote = "`"), shown)
  columns <- unclass(x)[shown]
  faults <- sprintf("Column %s is %s.", labels, vapply(columns, describe_column, character(1)))
  hidden <- length(positions) - length(shown)
  stop_input(
    c(
      "Every column of {.arg {arg}} must be a double, integer or logical vector.",
      # Names are data: they must not be read as cli markup.
      rlang::set_names(sprintf("{faults[[%d]]}", seq_along(faults)), "x"),
      x = if (hidden > 0) "{hidden} more column{?s} can't be used.",
      i = if (length(positions) < length(x)) {
        "{cli::qty(length(positions))}Drop {?it/them} with
         {.code {code_to_drop(names, positions, arg)}}, or convert
         {cli::qty(length(positions))}{?it/them} to numbers."
      },
      i = if (any(vapply(columns, has_digits, logical(1)))) {
        "If numbers were read from a file as text, check the separator, the decimal mark, the
         spelling of missing values, and any lines above or below the table."
      }
    ),
    call
  )
}

# R code, for an error message, that drops some columns. It works on a data frame, a tibble and a
# data.table alike.
code_to_drop <- function(names, positions, arg) {
  dropped <- names[positions]
  by_name <- length(dropped) <= 5 && all(nzchar(dropped)) && !any(dropped %in% names[-positions])
  columns <- if (by_name) as.call(lapply(c("c", dropped), as.name)) else as.double(positions)
  sprintf("subset(%s, select = -%s)", arg, deparse1(columns, collapse = ""))
}

describe_column <- function(column) {
  if (is.matrix(column) && ncol(column) != 1) {
    return(sprintf("a matrix of %s columns", format_count(ncol(column))))
  }
  kind <- sprintf("of class <%s>", c(setdiff(class(column), "AsIs"), typeof(column))[[1]])
  text <- readable_text(column)
  row <- which(is.na(suppressWarnings(as.double(text))) & !is.na(text) & nzchar(text))[1]
  if (is.na(row)) {
    return(kind)
  }
  value <- encodeString(text[[row]], quote = "\"")
  sprintf("%s: row %d has %s", kind, row, cli::ansi_strtrim(value, 40))
}

has_digits <- function(column) {
  any(grepl("[0-9]", readable_text(column)))
}

# Text in ASCII, which is all that a number needs, and safe whatever its encoding was.
readable_text <- function(column) {
  if (is.character(column) || is.factor(column)) {
    iconv(as.character(column), "UTF-8", "ASCII", sub = "?")
  } else {
    character()
  }
}
