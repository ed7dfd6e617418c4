skip_if_not_installed("future")

test_that("the index of files is a small manifest, which is searched, extended and thinned", {
  withr::local_seed(1)
  x <- as_floats(flat_rows(2600, 10))
  queries <- as_floats(x[1:1000, ] + 0.1 * gaussian_rows(1000, 10))
  paths <- local_shard_files(x[1:2500, ], c(2000, 497, 3))
  for_each_worker_device(function(device) {
    index <- knn_index(knn_shards(paths), degree = 16)
    expect_lt(length(serialize(index, NULL)), 2000)
    expect_true(all(file.exists(vapply(index$shards, `[[`, "", "path"))))
    index <- knn_add(unserialize(serialize(index, NULL)), x[2501:2600, ])
    exact <- knn_search(x, queries, method = "exact")
    expect_same_graph(knn_search(index, queries, method = "exact"), exact)

    nn <- knn_search(index, queries, method = "cagra")
    expect_identical(nn$info[c("method", "estimated")], list(method = "cagra", estimated = FALSE))
    expect_no_faults(recall_faults(nn, exact), device)
    expect_true(knn_search(index, queries[1, ], method = "cagra")$info$estimated)
    short <- knn_search(index, queries, method = cagra(itopk = 10, max_iterations = 2))
    expect_lt(short$info$recall, 0.99)
    expect_lt(abs(short$info$recall - true_recall(short, exact)), 0.02)

    gone <- c(1:900, 2498:2500)
    index <- knn_release(ignoring_other_files(knn_remove(index, gone)))
    expect_null(the$shard)
    expect_output(print(index), "1,697 observations \\(and 903 removed\\).*Shards: 4")
    odd <- seq(1, 2600, by = 2)
    expect_same_graph(
      knn_search(index, queries[1:20, ], filter = odd, method = "exact"),
      knn_search(x, queries[1:20, ], filter = setdiff(odd, gone))
    )
    expect_identical(
      knn_radius(index, 2, queries = queries[1:20, ])$idx,
      lapply(knn_radius(x, 2, queries = queries[1:20, ])$idx, setdiff, gone)
    )
  })
})

test_that("columns are matched by name, and shards keep the digits that they need", {
  x <- withr::with_seed(2, 1e9 + gaussian_rows(101, 3))
  colnames(x) <- c("a", "b", "c")
  index <- knn_index(knn_shards(list(x[1, , drop = FALSE], x[-1, 3:1])))
  expect_output(print(index), "Precision: double")
  expect_same_graph(knn_search(index, x[, c(2, 3, 1)], 101), knn_search(x, x, 101))
})

test_that("a checkpoint holds the files of an index, and a second build keeps them", {
  x <- withr::with_seed(3, as_floats(gaussian_rows(60, 3)))
  folder <- withr::local_tempdir()
  shards <- knn_shards(local_shard_files(x, c(1, 1)), checkpoint = folder)
  index <- knn_index(shards)
  files <- list.files(folder, full.names = TRUE)
  Sys.setFileTime(files, "2020-01-01")
  unlink(files[[2]])
  expect_error(knn_search(index, x), "is missing, damaged", class = "warpknn_error_format")
  expect_identical(knn_index(shards), index)
  expect_identical(file.mtime(files) < "2021-01-01", c(TRUE, FALSE))

  knn_release(index)
  file.copy(files[[1]], files[[2]], overwrite = TRUE)
  expect_error(knn_search(index, x), "another index", class = "warpknn_error_format")
})

test_that("a damaged or newer manifest is refused, as is what a manifest cannot do", {
  x <- as.matrix(iris[1:4])
  shards <- knn_shards(cut_rows(x, c(1, 1)))
  index <- knn_index(shards)
  for (field in names(index)) {
    for (value in list(NULL, NA, list(1))) {
      damaged <- index
      damaged[[field]] <- value
      expect_error(knn_search(damaged, x), field, class = "warpknn_error_format")
    }
  }
  expect_input_error(knn_radius(index, 1), "`queries` must be given")
  expect_input_error(write_hnsw(index, tempfile()), "index of shards")
  expect_input_error(knn_add(knn_index(x), shards), "built from shards")
  index$format <- 3L
  expect_error(knn_search(index, x), "newer", class = "warpknn_error_format")
  expect_output(print(index), "can't be used")
})

test_that("rows that nearly equal those of another shard are told apart", {
  withr::local_seed(4)
  x <- gaussian_rows(300, 3)
  twins <- x + 1e-7 * gaussian_rows(300, 3)
  index <- knn_index(knn_shards(list(x, twins)), degree = 4)
  expect_same_graph(knn_search(index, x, 2, method = "exact"), knn_search(rbind(x, twins), x, 2))
  far <- 1e9 + x[1:3, ]
  expect_output(print(knn_index(knn_shards(cut_rows(far, c(1, 1, 1))))), "Precision: double")
  floats <- knn_shards(cut_rows(as_floats(x), c(1, 1)))
  expect_output(print(knn_index(floats, degree = 4)), "Precision: single")
})

test_that("rows that are added after a removal are found, and the removed ones are not", {
  index <- knn_remove(knn_index(knn_shards(list(1:5, 6:10))), 9:10)
  index <- knn_add(index, c(11, 12))
  expect_equal(knn_search(index, 10.2, k = 3)$idx, rbind(c(11, 12, 8)))
  expect_input_error(knn_add(index, seq_len(2^30 - 12)), "at most 1,073,741,823 observations")
})

test_that("a search that falls short turns to exact search, or if its walk is fixed warns", {
  data <- withr::with_seed(1, hold_out(gaussian_rows(3000, 40), 1000))
  index <- knn_index(knn_shards(cut_rows(data$x, c(1, 1))), degree = 4)
  exact <- knn_search(index, data$queries, method = "exact")
  short <- cagra(itopk = 10, max_iterations = 1)
  expect_warning(
    nn <- knn_search(index, data$queries, method = short, recall = 0.99),
    class = "warpknn_warning_recall"
  )
  expect_equal(nn$info$recall, knn_recall(nn, exact), tolerance = 0.02)

  # Stands in for shards that overrate their own recall.
  table <- as_table(data$queries, FALSE, "queries")
  search <- list(reference = describe_manifest(index), queries = table, k = 10L)
  run <- new_run(runtime_settings("cpu", 2, FALSE), NULL, "euclidean", search$reference, table)
  found <- search_to_recall(run, search, list(recall = 0.99), short, fixed = FALSE)
  expect_identical(found$idx, exact$idx)
  expect_equal(found$info[c("recall", "exact_rows")], list(recall = 1, exact_rows = 1000))
})
