with_field <- function(index, name, value) {
  index[[name]] <- value
  index
}

# The index in format 1, which has no checksums, so a test may give it any contents.
as_format_1 <- function(index) {
  arrays <- c("values", "counts", "columns", "edges", "entries")
  live <- !seq_len(index$dim[[1]]) %in% (index$removed + 1L)
  fields <- c(
    list(format = 1L, live = if (all(live)) raw() else as.raw(live)),
    index[c("metric", "dim", "variables", "degree", "intermediate_degree", "live_rows", "seed")],
    sapply(arrays, function(name) c(integer(), unlist(index[[name]])), simplify = FALSE),
    index["cache"]
  )
  reloaded(structure(fields, class = "warpknn_index"))
}

# The number of times that `code` loads an index.
loads_in <- function(code) {
  before <- cache_counts()$kept
  force(code)
  cache_counts()$kept - before
}

# Whether `bytes` hold the number `value`, as a float or a double in either byte order.
holds_number <- function(bytes, value) {
  forms <- Map(writeBin, value, list(raw()), size = c(4, 4, 8, 8), endian = c("little", "big"))
  any(vapply(forms, function(form) length(grepRaw(form, bytes, fixed = TRUE)) > 0, NA))
}

# The message of the format error that reading all of `index` gives, or NA. Much faster than a verb,
# whose time goes into raising the condition.
format_fault <- function(index) {
  failure <- warpknn:::cpp_check_contents(index, list(threads = 1L, reporter = NULL))
  if (identical(failure$kind, "format")) failure$message else NA_character_
}
