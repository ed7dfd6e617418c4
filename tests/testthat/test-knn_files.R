skip_if_not_installed("future")

x <- withr::with_seed(1, as_floats(gaussian_rows(60, 3)))

test_that("a rebuild shares or reports the files of other indexes, and never harms them", {
  paths <- local_shard_files(x, c(1, 1))
  shards <- knn_shards(paths)
  first <- knn_index(shards, degree = 4)
  expect_output(print(first), "Files: 2 .*knn_files")
  expect_identical(knn_files(expect_silent(knn_index(shards, degree = 4))), knn_files(first))

  write_vectors(-x[31:60, ], paths[[2]])
  shards <- knn_shards(paths)
  expect_message(second <- knn_index(shards, degree = 4), class = "warpknn_message_files")
  expect_output(print(second), "other indexes of these shards: 1 ")
  expect_same_graph(knn_search(first, x), knn_search(x, x))

  expect_setequal(knn_files(shards), c(knn_files(first), knn_files(second)))
  unlink(setdiff(knn_files(shards), knn_files(second)))
  expect_no_error(knn_search(second, x))
  unlink(knn_files(second))
  expect_setequal(list.files(dirname(paths[[1]]), all.files = TRUE, no.. = TRUE), basename(paths))
})

test_that("copies, parts and partial files are listed, and the user's own files are not", {
  shards <- knn_shards(list(x), checkpoint = withr::local_tempdir())
  copy <- knn_files(knn_index(shards, degree = 4))
  expect_length(copy, 1)
  knn_graph(shards)
  partial <- file.path(shards$checkpoint, ".warpknn-1", basename(copy))
  dir.create(dirname(partial))
  file.create(partial)
  written <- c(list.files(shards$checkpoint, full.names = TRUE), partial)
  saveRDS(x, file.path(shards$checkpoint, "mine.rds"))
  expect_setequal(knn_files(shards), written)

  expect_identical(knn_files(knn_shards(list(x))), character())
  expect_identical(knn_files(knn_index(x, degree = 4)), character())
  expect_input_error(knn_files(x), "must be an index or")
})
