# Cutting row numbers into blocks.

# R code reads this many values at a time.
block_values <- 2^20

# `x` in consecutive pieces of at most `size`, and at least one, entries.
in_blocks <- function(x, size) {
  size <- max(size, 1)
  firsts <- seq(1, by = size, length.out = ceiling(length(x) / size))
  lapply(firsts, function(first) x[first:min(first + size - 1, length(x))])
}

# `x` in as few pieces as `in_blocks(x, most)` gives, but of about equal size.
in_even_blocks <- function(x, most) {
  in_blocks(x, even_size(length(x), most))
}

even_size <- function(count, most) {
  ceiling(count / max(ceiling(count / max(ceiling(most), 1)), 1))
}

# A list whose entry `i`, of `count`, has the values of `x` where the integer `number` is `i`.
# `factor()` would take far longer than the split.
split_by_number <- function(x, number, count) {
  unname(split(x, structure(number, levels = as.character(seq_len(count)), class = "factor")))
}

is_consecutive <- function(rows) {
  rows[[length(rows)]] - rows[[1]] == length(rows) - 1 && !is.unsorted(rows, strictly = TRUE)
}
