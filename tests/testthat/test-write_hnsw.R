skip_if_not_installed("RcppHNSW")

# Writes `index`, and loads the file in hnswlib.
served <- function(index, class = RcppHNSW::HnswL2, ...) {
  path <- write_hnsw(index, withr::local_tempfile())
  methods::new(class, index$dim[[2]], path, ...)
}

served_recall <- function(found, truth) {
  mean(!is.na(match_in_row(found$idx, truth$idx)))
}

test_that("hnswlib serves each of its metrics, with our row numbers and distances", {
  withr::local_seed(1)
  x <- flat_rows(3200, 13) * stats::runif(3200, 0.5, 2)
  queries <- x[1:200, ]
  x <- x[-(1:200), ]
  spaces <- list(
    euclidean = list(RcppHNSW::HnswL2, function(d) d^2),
    cosine = list(RcppHNSW::HnswCosine, identity),
    inner_product = list(RcppHNSW::HnswIp, function(d) 1 + d)
  )
  for (metric in names(spaces)) {
    index <- knn_index(x, metric = metric, degree = 17)
    found <- RcppHNSW::hnsw_search(queries, served(index, spaces[[metric]][[1]]), k = 10, ef = 50)
    truth <- knn_search(x, queries, metric = metric, method = "exact")
    expect_gte(served_recall(found, truth), 0.97)
    same <- found$idx == truth$idx
    expect_equal(found$dist[same], spaces[[metric]][[2]](truth$dist[same]), tolerance = 1e-4)
  }
})

test_that("the upper levels lead to every island, even past one that is removed", {
  withr::local_seed(2)
  cluster <- sample(rep(1:40, c(rep(40, 35), rep(700, 5))))
  x <- 100 * gaussian_rows(40, 8)[cluster, ] + gaussian_rows(length(cluster), 8)
  queries <- x[match(1:40, cluster), ] + 0.01
  index <- knn_index(x, degree = 16)
  found <- RcppHNSW::hnsw_search(queries, served(index), k = 10, ef = 50)
  expect_gte(served_recall(found, knn_search(index, queries, method = "exact")), 0.99)

  removed <- cluster == 1 | seq_along(cluster) %% 3 == 0
  index <- knn_remove(index, removed)
  found <- RcppHNSW::hnsw_search(queries, served(index), k = 10, ef = 50)
  expect_false(any(removed[found$idx]))
  expect_gte(served_recall(found, knn_search(index, queries, method = "exact")), 0.95)

  header <- readBin(write_hnsw(index, withr::local_tempfile()), "integer", 13)
  expect_gte(header[[13]], 2)
})

test_that("hnswlib can add rows to the file, however small its index", {
  withr::local_seed(3)
  for (rows in c(1, 2, 300)) {
    x <- gaussian_rows(rows + 100, 3)
    index <- knn_index(x[seq_len(rows), , drop = FALSE], degree = 8)
    hnsw <- served(index, RcppHNSW::HnswL2, nrow(x))
    hnsw$addItems(x[-seq_len(rows), ])
    expect_equal(RcppHNSW::hnsw_search(x, hnsw, k = 1, ef = 50)$idx[, 1], seq_len(nrow(x)))
  }
})

test_that("rows that hnswlib adds after a removal take new numbers, and replace no row", {
  x <- withr::with_seed(3, gaussian_rows(120, 3))
  hnsw <- served(knn_remove(knn_index(x[1:100, ], degree = 8), 1:10), RcppHNSW::HnswL2, 120)
  hnsw$addItems(x[101:120, ])
  expect_equal(RcppHNSW::hnsw_search(x[-(1:10), ], hnsw, k = 1, ef = 50)$idx[, 1], 11:120)
  expect_gt(RcppHNSW::hnsw_search(rbind(numeric(3)), hnsw, k = 1, ef = 120)$idx[[1]], 10)
})

test_that("the file is the same at any number of threads, and for sparse rows", {
  x <- pmax(as_floats(withr::with_seed(4, flat_rows(2000, 20))) - 2, 0)
  hash <- function(data, threads) {
    withr::local_options(warpknn.threads = threads)
    rlang::hash_file(write_hnsw(knn_index(data, degree = 8), withr::local_tempfile()))
  }
  expected <- hash(x, 1)
  expect_identical(hash(x, 2), expected)
  expect_identical(hash(Matrix::Matrix(x, sparse = TRUE), 1), expected)
})

test_that("what hnswlib cannot serve is refused, and nothing is left behind", {
  folder <- withr::local_tempdir()
  path <- file.path(folder, "x.hnsw")
  x <- as.matrix(iris[1:4])
  expect_input_error(write_hnsw(knn_index(x, metric = "correlation"), path), "less their means")
  expect_input_error(write_hnsw(knn_index(x * 1e50), path), "single precision")
  expect_input_error(write_hnsw(x, path), "must be an index")
  expect_input_error(write_hnsw(knn_index(x), file.path(path, "x")), "Can't write")
  expect_input_error(write_hnsw(knn_remove(knn_index(x), 1:150), path), "all its rows removed")
  damaged <- knn_index(x)
  damaged$edges[[1]] <- 150L
  expect_error(write_hnsw(damaged, path), class = "warpknn_error_format")
  expect_length(list.files(folder, all.files = TRUE, no.. = TRUE), 0)
})

test_that("a column that float32 would blur is refused, until it is centred or its rows removed", {
  withr::local_seed(5)
  path <- withr::local_tempfile()
  x <- cbind(a = 5 * rnorm(300), time = 1.7e9 + runif(300, 0, 86400), b = 0.1)
  for (metric in c("euclidean", "cosine", "inner_product")) {
    for (form in list(identity, as_compressed)) {
      index <- knn_index(form(x), metric = metric, degree = 4)
      expect_input_error(write_hnsw(index, path), "column 2 \\(`time`\\).*Centre")
    }
  }
  expect_false(file.exists(path))
  centred <- sweep(x, 2, c(0, 1.7e9, 0))
  expect_no_error(write_hnsw(knn_index(centred, degree = 4), path))
  expect_no_error(write_hnsw(knn_index(centred * 1e-60, metric = "cosine", degree = 4), path))
  mixed <- knn_index(rbind(x, centred[1:5, ]), degree = 4)
  expect_no_error(write_hnsw(knn_remove(mixed, 1:300), path))
})
