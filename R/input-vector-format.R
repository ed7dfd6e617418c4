# The bytes of vector files. `?read_vectors` describes the formats.

vector_types <- list(
  float32 = list(size = 4, low = -0x1.fffffep127, high = 0x1.fffffep127),
  int32 = list(size = 4, low = -2^31, high = 2^31 - 1),
  uint8 = list(size = 1, low = 0, high = 255),
  int8 = list(size = 1, low = -128, high = 127)
)

vector_extensions <- c(
  fbin = "float32", ibin = "int32", u8bin = "uint8", i8bin = "int8",
  fvecs = "float32", ivecs = "int32", bvecs = "uint8"
)

# An entry of `vector_types`, with its name as `type` and whether each row is `prefixed` by its
# length.
vector_format <- function(path, arg, call = caller_env()) {
  endings <- paste0(".", names(vector_extensions))
  chosen <- endsWith(tolower(path), endings)
  if (!any(chosen)) {
    stop_input(
      c("{.arg {arg}} must end in {word_list(endings)}.", x = "It is {.file {path}}."),
      call
    )
  }
  type <- vector_extensions[[which(chosen)]]
  c(vector_types[[type]], list(type = type, prefixed = endsWith(endings[chosen], "vecs")))
}

# Reads a file's header, and returns what `read_vectors(lazy = TRUE)` does for all its rows. In
# that, `offset` is the byte of the first value, and `stride` the bytes from one row to the next.
open_vectors <- function(path, arg, call = caller_env()) {
  format <- vector_format(path, arg, call)
  if (dir.exists(path) || file.access(path, mode = 4) != 0) {
    stop_input("{.arg {arg}} must be a file that can be read, and {.file {path}} is not.", call)
  }
  path <- normalizePath(path)
  bytes <- file.size(path)
  connection <- file(path, "rb", raw = TRUE)
  on.exit(close(connection))

  header <- if (format$prefixed) 4 else 8
  if (bytes < header) {
    stop_damaged(path, paste0("It has only ", format_counted(bytes, "byte"), "."), call)
  }
  counts <- uint32_values(readBin(connection, "raw", header))
  cols <- counts[[length(counts)]]
  if (cols < 1 || cols > max_variables) {
    stop_damaged(path, sprintf("It claims rows of %s values.", format_count(cols)), call)
  }
  stride <- cols * format$size + 4 * format$prefixed
  rows <- if (format$prefixed) ceiling(bytes / stride) else counts[[1]]
  check_file_size(path, format, c(rows, cols), bytes, call)

  dim <- if (rows <= .Machine$integer.max) as.integer(c(rows, cols)) else c(rows, cols)
  vectors <- list(
    path = path, type = format$type, offset = header, stride = stride, dim = dim,
    prefixed = format$prefixed, stamp = file_stamp(path)
  )
  if (format$prefixed) {
    sampled <- unique(round(seq(1, rows, length.out = 64)))
    lengths <- vapply(sampled, function(row) read_at(connection, (row - 1) * stride, 4), raw(4))
    check_lengths(lengths, vectors, sampled, call)
  }
  structure(vectors, class = "warpknn_vectors")
}

check_file_size <- function(path, format, dim, bytes, call) {
  values <- prod(dim) * format$size
  needed <- values + if (format$prefixed) 4 * dim[[1]] else 8
  if (bytes == needed) {
    return(invisible())
  }
  cause <- sprintf(
    "It has %s bytes, but %s of %s take %s.", format_count(bytes),
    format_counted(dim[[1]], "row"), format_counted(dim[[2]], paste(format$type, "value")),
    format_count(needed)
  )
  if (format$type == "int32" && !format$prefixed && bytes == needed + values) {
    cause <- paste(
      cause, "A big-ANN ground truth has this size, since distances follow its neighbours.",
      "Split the two first."
    )
  }
  stop_damaged(path, cause, call)
}

# In the formats *vecs, each row is preceded by its length. `bytes` holds those of `rows`.
check_lengths <- function(bytes, vectors, rows, call) {
  lengths <- uint32_values(bytes)
  wrong <- match(TRUE, lengths != vectors$dim[[2]])
  if (!is.na(wrong)) {
    cause <- sprintf(
      "Row 1 has %s, but row %s claims %s.", format_counted(vectors$dim[[2]], "value"),
      format_count(rows[[wrong]]), format_count(lengths[[wrong]])
    )
    stop_damaged(vectors$path, cause, call)
  }
}

stop_damaged <- function(path, cause, call) {
  stop_format(
    c(
      "Can't read {.file {path}}.",
      x = "{cause}",
      i = "Check that the file is whole, and that its extension names its format."
    ),
    call
  )
}

read_at <- function(connection, position, bytes) {
  seek(connection, position)
  readBin(connection, "raw", bytes)
}

uint32_values <- function(bytes) {
  colSums(matrix(as.integer(bytes), nrow = 4) * 256^(0:3))
}

int32_bytes <- function(values) {
  # The least int32 becomes NA, which has its bits.
  writeBin(suppressWarnings(as.integer(values)), raw(), endian = "little")
}

# A matrix of any `rows` of `vectors`.
read_rows <- function(vectors, rows, call = caller_env()) {
  cols <- ncol(vectors)
  result <- new_vector_matrix(length(rows), cols, vectors$type, call)
  connection <- file(vectors$path, "rb", raw = TRUE)
  on.exit(close(connection))
  prefix <- vectors$stride - cols * vector_types[[vectors$type]]$size
  report <- progress_reporter(NULL, call)

  for (places in in_blocks(seq_along(rows), block_values %/% cols)) {
    block <- rows[places]
    firsts <- which(c(TRUE, diff(block) != 1))
    positions <- vectors$offset - prefix + (block[firsts] - 1) * vectors$stride
    sizes <- diff(c(firsts, length(block) + 1)) * vectors$stride
    bytes <- unlist(Map(read_at, list(connection), positions, sizes))
    if (length(bytes) != sum(sizes)) {
      stop_damaged(vectors$path, "It shrank while it was being read.", call)
    }
    if (prefix > 0) {
      dim(bytes) <- c(vectors$stride, length(block))
      check_lengths(bytes[1:4, ], vectors, block, call)
      bytes <- bytes[-(1:4), ]
    }
    result[places, ] <- matrix(decode_values(bytes, vectors$type), ncol = cols, byrow = TRUE)
    if (!is.null(report)) report("reading", places[[length(places)]] / length(rows))
  }
  result
}

new_vector_matrix <- function(rows, cols, type, call) {
  zero <- if (type == "float32") 0 else 0L
  cure <- "Read fewer {.arg rows}, or use {.code lazy = TRUE}."
  if (rows > .Machine$integer.max) {
    most <- "A matrix has at most {format_count(.Machine$integer.max)} rows, not
             {format_count(rows)}."
    stop_input(c(most, i = cure), call)
  }
  check_room(prod(rows, cols, if (is.double(zero)) 8 else 4), "The matrix", cure, call)
  matrix(zero, rows, cols)
}

decode_values <- function(bytes, type) {
  size <- vector_types[[type]]$size
  values <- readBin(
    bytes, if (type == "float32") "double" else "integer",
    n = length(bytes) / size, size = size, signed = type != "uint8", endian = "little"
  )
  if (type == "int32" && anyNA(values)) replace(values, is.na(values), -2^31) else values
}

# `values` has a column for each vector.
encode_rows <- function(values, format) {
  bytes <- switch(format$type,
    float32 = writeBin(as.double(values), raw(), size = 4, endian = "little"),
    int32 = int32_bytes(values),
    writeBin(as.integer(values), raw(), size = 1)
  )
  if (!format$prefixed) {
    return(bytes)
  }
  lengths <- matrix(int32_bytes(nrow(values)), 4, ncol(values))
  as.vector(rbind(lengths, matrix(bytes, ncol = ncol(values))))
}

# `values` has a column for each of `rows`.
check_storable <- function(values, format, rows, call) {
  wrong <- is.na(values) | values < format$low | values > format$high
  if (format$type == "float32") {
    wrong <- wrong & !is.infinite(values) | underflows(values)
    held <- "a row whose largest value is 0, or from 1.2e-38 to 3.4e38 in size"
  } else {
    wrong <- wrong | values != trunc(values)
    held <- paste("whole numbers from", format_count(format$low), "to", format_count(format$high))
  }
  if (!any(wrong)) {
    return(invisible())
  }
  place <- arrayInd(which.max(wrong), dim(values))
  cause <- sprintf(
    "Row %s, column %s is %s, but %s holds %s.", format_count(rows[[place[[2]]]]),
    format_count(place[[1]]), describe(values[place]), format$type, held
  )
  stop_input(
    c(
      "Can't write {.arg x} in this format.",
      x = cause,
      i = "Replace or rescale such values, or choose another extension."
    ),
    call
  )
}

# Marks the values that rounding to float32 would change, but only in vectors so small that none of
# their values is in float32's normal range.
underflows <- function(values) {
  tiny <- abs(values) < 2^-126
  if (!any(values[tiny] != 0, na.rm = TRUE)) {
    return(FALSE)
  }
  lost <- tiny & values * 2^149 != trunc(values * 2^149)
  lost & rep(colSums(!tiny, na.rm = TRUE) == 0, each = nrow(values))
}
