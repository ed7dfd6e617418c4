# The limits of docs/limits.md that no other file meets.

# Describes a file of bytes that is far larger than it is. A refusal must come before any reading.
local_vast_file <- function(rows, cols, env = parent.frame()) {
  file <- local_rows_file(matrix(1, 1, 1), "uint8", gap = 0, env = env)
  file[c("dim", "stride")] <- list(c(rows, cols), cols)
  file
}

expect_no_room <- function(object, bytes) {
  error <- testthat::expect_error(object, class = "warpknn_error_memory")
  testthat::expect_equal(numbers_in(error), c(bytes, 1e8))
}

test_that("too many rows or columns are refused with both numbers", {
  for (verb in list(knn_graph, knn_index, function(x) knn_radius(x, 1))) {
    error <- expect_input_error(verb(seq_len(2^30)), "observations")
    expect_equal(numbers_in(error), c(2^30 - 1, 2^30))
    error <- expect_input_error(verb(local_vast_file(2, 2^30 + 1)), "variables")
    expect_equal(numbers_in(error), c(2^30, 2^30 + 1))
    expect_input_error(verb(knn_shards(list(seq_len(2^29), seq_len(2^29)))), "observations")
  }
})

test_that("a result or an index that the host has no room for is refused before any work", {
  local_host_memory(1e8)
  vast <- local_vast_file(1e7, 2)
  x <- matrix(1:40, ncol = 2)
  for (data in list(vast, knn_shards(list(vast)))) {
    expect_no_room(knn_graph(data, k = 5), 1e7 * 5 * 12)
    expect_no_room(knn_search(x, data, k = 5, method = "cagra"), 1e7 * 5 * 12)
    expect_no_room(knn_radius(data, 1), 1e7 * 128)
  }
  expect_no_room(knn_index(vast, degree = 8), 1e7 * (8 + 2) * 4)
  expect_no_room(knn_add(knn_index(x, degree = 8), vast), 1e7 * (8 + 2) * 4)
  expect_no_room(as.matrix(local_vast_file(1e7, 5)), 1e7 * 5 * 4)
  expect_input_error(as.matrix(local_vast_file(2^31, 1)), "2,147,483,647 rows")
})

test_that("a filter of shards is refused if the host has no room for its mask", {
  local_host_memory(1e8)
  vast <- knn_shards(list(local_vast_file(1e9, 1)))
  expect_no_room(knn_search(vast, 1, k = 1, filter = 1:3), 8e9)
})

test_that("a vast range of row numbers is refused without being scanned", {
  index <- knn_index(1:20)
  path <- write_vectors(diag(20), withr::local_tempfile(fileext = ".fbin"))
  expect_input_error(knn_search(index, 1, filter = 1:2^45), "from 1 to 20")
  expect_input_error(knn_remove(index, 2^45:1), "from 1 to 20")
  expect_input_error(read_vectors(path, rows = 1:2^45), "from 1 to 20")
})

test_that("where no value of an argument would do, the error blames the data", {
  expect_snapshot(error = TRUE, {
    knn_graph(1, k = 1, self = FALSE)
    knn_search(knn_remove(knn_index(1:3), 1:3), 1, k = 1)
    as_rtsne(knn_graph(1:3, k = 3), perplexity = 1)
    as_umap(knn_graph(1, k = 1))
  })
  expect_equal(dim(as_rtsne(knn_graph(1:4, k = 4), perplexity = 1)$index), c(4, 3))
})
