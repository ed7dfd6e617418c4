skip_if_not_installed("future")

x <- withr::with_seed(1, as_floats(gaussian_rows(80, 3)))

test_that("the checksum is the one that saved files have", {
  bytes <- as.raw(seq_len(2^18 + 3) %% 251)
  path <- withr::local_tempfile()
  writeBin(bytes, path)
  expect_identical(cpp_checksum_bytes(bytes), "f2ff9d4d7dc7e211")
  expect_identical(cpp_checksum_file(path, length(bytes)), "29070f3c5750b78b")
})

test_that("a change to any byte of a stored file is noticed before it is read", {
  path <- write_stored(list(value = 1:3), "key", withr::local_tempfile())
  expect_identical(read_stored(path, "key")$value, 1:3)
  expect_null(read_stored(path, "another"))
  accepted <- Filter(x = seq_len(file.size(path)), function(position) {
    flip_byte(path, position)
    on.exit(flip_byte(path, position))
    !is.null(read_stored(path, "key"))
  })
  expect_length(accepted, 0)
})

test_that("a damaged index of a shard is refused by a search, and repaired by a build", {
  for_each_worker_device(function(device) {
    shards <- knn_shards(local_shard_files(x, c(1, 1)), checkpoint = withr::local_tempdir())
    index <- knn_index(shards, degree = 8)
    nn <- knn_search(index, x)
    path <- knn_files(index)[[2]]
    flip_byte(path, file.size(path) %/% 4)
    expect_error(knn_search(index, x), basename(path), class = "warpknn_error_format")
    expect_error(knn_radius(index, 1, queries = x), class = "warpknn_error_format")
    expect_error(knn_remove(index, 80), class = "warpknn_error_format")
    expect_identical(knn_index(shards, degree = 8), index)
    expect_same_graph(knn_search(index, x), nn)
  })
})

test_that("a part whose length is damaged is computed again", {
  for_each_worker_device(function(device) {
    shards <- knn_shards(list(x), checkpoint = withr::local_tempdir())
    first <- knn_graph(shards)
    for (path in knn_files(shards)) flip_byte(path, file.size(path) - 15)
    again <- knn_graph(shards)
    expect_same_graph(again, first)
    expect_identical(again$info$resumed, 0L)
  })
})

test_that("a part is not saved if its file changed while it ran", {
  path <- local_shard_files(x, 1)
  shards <- knn_shards(path, checkpoint = withr::local_tempdir())
  table <- as_table(shards, FALSE, "data")
  run <- new_run(runtime_settings("cpu", 1, FALSE), environment(), "euclidean", table)
  run$checkpoint <- list(folder = shards$checkpoint, key = "key")
  change <- function(spec) write_vectors(x[-1, ], path)
  expect_error(
    collect_tasks(run, "changing", "identity", list(list()), change), "has been changed",
    class = "warpknn_error_format"
  )
  expect_length(knn_files(shards), 0)
})

test_that("what is stored is no more readable than its source", {
  local_umask("022")
  paths <- local_shard_files(x, c(1, 1, 1))
  Sys.chmod(paths, c("600", "640", "644"))
  index <- knn_index(knn_shards(paths), degree = 4)
  thinned <- ignoring_other_files(knn_remove(index, c(1, 40, 80)))
  expect_identical(format(file.mode(knn_files(index))), c("600", "600", "644"))
  expect_identical(format(file.mode(knn_files(thinned))), c("600", "600", "644"))
  Sys.chmod(paths, "600")
  ignoring_other_files(knn_index(knn_shards(paths), degree = 4))
  expect_identical(modes_of(knn_files(index)), "600")

  folder <- file.path(withr::local_tempdir(), "outer", "inner")
  shards <- knn_shards(list(x, local_shard_files(x, 1)), checkpoint = folder)
  knn_graph(shards)
  knn_index(shards, degree = 4)
  expect_identical(modes_of(c(folder, dirname(folder))), "700")
  expect_identical(modes_of(list.files(folder, full.names = TRUE)), "600")
})

test_that("the temporary copy of a container that is read in blocks is private", {
  local_umask("022")
  source <- as_source(x, FALSE, "data")
  path <- withr::local_tempfile()
  read <- function(source, first, last) {
    expect_identical(modes_of(path), "600")
    t(x)
  }
  source$storage <- list(
    kind = "blocks", read = read, sparse = FALSE, block_values = length(x), path = path
  )
  expect_identical(cpp_source_rows(source, 1:80, list(threads = 1L, reporter = NULL)), t(x))
})
