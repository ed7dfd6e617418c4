# A field with a value changed, or with another length or type.
mutated_field <- function(field) {
  if (length(field) == 0 || !(is.numeric(field) || is.raw(field))) {
    return(sample(list(0L, 1:40, raw(40), "cosine", letters[1:6]), 1)[[1]])
  }
  at <- sample(length(field), 1)
  telling <- if (is.raw(field)) as.raw(0:2) else c(-1L, 0:7, 39:41, .Machine$integer.max, NA)
  switch(sample(6, 1, prob = c(4, 2, 2, 1, 1, 1)),
    replace(field, at, sample(telling, 1)),
    field[sample(length(field))],
    replace(field, TRUE, field[[at]]),
    field[-at],
    c(field, field[[at]]),
    if (is.double(field)) as.integer(pmin(field, 1e9)) else as.double(field)
  )
}

test_that("a mutated index of format 1 is refused, or gives answers of a valid form", {
  withr::local_seed(1)
  x <- count_rows(40, 6, 0.3)
  is_sound <- function(nn, rows) {
    all(nn$idx >= 1, nn$idx <= rows, is.finite(nn$dist), !apply(nn$idx, 1, anyDuplicated))
  }
  # Every device gets the same mutations of the same indexes.
  build <- function(...) knn_index(..., degree = 4, device = "cpu")
  indexes <- list(
    build(x, precision = "double"),
    knn_remove(build(x, precision = "single"), 7),
    knn_remove(build(as_compressed(x), metric = "manhattan"), 7)
  )
  indexes <- lapply(indexes, as_format_1)
  for_each_device(function(device) {
    withr::local_preserve_seed()
    sound <- vapply(rep(indexes, 50), function(index) {
      for (name in sample(names(index), sample(2, 1))) index[[name]] <- mutated_field(index[[name]])
      tryCatch(
        {
          walked <- knn_search(index, x[1:3, ], 5, method = "cagra")
          added <- knn_search(knn_add(index, x[1:3, ]), x[1:3, ], 5, method = "exact")
          is_sound(walked, 40) && is_sound(added, 43)
        },
        warpknn_error_format = function(cnd) NA,
        # With no checksum, another number of columns shows only in that the queries do not match.
        warpknn_error_input = function(cnd) if (identical(index$dim[2], 6L)) FALSE else NA
      )
    }, NA)
    expect_identical(which(!sound), integer(), label = device)
    expect_gt(min(sum(is.na(sound)), sum(!is.na(sound))), 15)
  })
})

# The path to each vector within a list, for `[[`.
vector_paths <- function(x, path = integer()) {
  if (!is.list(x)) {
    return(if (is.atomic(x) && length(x) > 0) list(path))
  }
  do.call(c, lapply(seq_along(x), function(i) vector_paths(x[[i]], c(path, i))))
}

# Flips a bit of the vector `x`: its first, its last, or one at random.
flip_bit <- function(x, where) {
  bytes <- if (is.character(x)) charToRaw(x[[1]]) else writeBin(x, raw())
  bits <- rawToBits(bytes)
  at <- switch(where, first = 1, last = length(bits), random = sample(length(bits), 1))
  # These would end a string, or make it invalid.
  if (is.character(x)) at <- at - (at - 1) %% 8
  bits[[at]] <- xor(bits[[at]], as.raw(1))
  bytes <- packBits(bits)
  if (is.character(x)) replace(x, 1, rawToChar(bytes)) else readBin(bytes, typeof(x), length(x))
}

test_that("one flipped bit in any field is a format error, and no verb passes it on", {
  withr::local_seed(1)
  x <- count_rows(121, 7, 0.5)
  colnames(x) <- paste0("v", 1:7)
  path <- withr::local_tempfile()
  verbs <- list(
    function(index) knn_search(index, x[1, ]),
    function(index) knn_radius(index, 1),
    function(index) knn_add(index, x[1, ]),
    function(index) knn_remove(index, 1),
    function(index) write_hnsw(index, path)
  )
  for_each_device(function(device) {
    for (data in list(x, as_compressed(x / 3))) {
      index <- knn_remove(knn_index(data, degree = 5), 7)
      knn_search(index, x[1, ])
      fields <- vector_paths(unclass(index))
      for (i in seq_along(fields)) {
        for (where in c("first", "last", "random")) {
          damaged <- index
          damaged[[fields[[i]]]] <- flip_bit(index[[fields[[i]]]], where)
          expect_false(is.na(format_fault(damaged)), label = toString(c(fields[[i]], where)))
        }
        expect_error(verbs[[i %% 5 + 1]](damaged), class = "warpknn_error_format")
      }
    }
  })
})

test_that("damage to any one of several blocks is found, at any number of threads", {
  withr::local_seed(1)
  x <- gaussian_rows(70, 4200)
  index <- knn_index(x, degree = 2, threads = 2)
  blocks <- index$values
  expect_length(blocks, 3)
  expect_no_error(knn_search(reloaded(index), x[1, ], threads = 1))
  damage <- list(
    blocks[c(2, 1, 3)],
    replace(blocks, 2, list(rev(blocks[[2]]))),
    replace(blocks, 3, list(flip_bit(blocks[[3]], "last")))
  )
  for (values in damage) {
    damaged <- with_field(index, "values", values)
    expect_error(knn_search(damaged, x[1, ]), "values", class = "warpknn_error_format")
    expect_error(knn_remove(damaged, 1), "values", class = "warpknn_error_format")
  }
})
