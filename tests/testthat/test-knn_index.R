test_that("an index prints what it holds and where it is loaded", {
  index <- line_index(metric = "Euclidean", degree = 3)
  released <- knn_release(knn_index(iris[1:4], metric = "cosine", precision = "double"))
  expect_snapshot({
    index
    knn_remove(index, 2:5)
    released
  })
  expect_output(expect_invisible(print(index)))
})

test_that("wrong arguments are input errors against the user's call", {
  x <- cbind(1:20, 21:40)
  expect_snapshot(error = TRUE, {
    knn_index()
    knn_index(x, "cosine")
    knn_index(x[0, ])
    knn_index(x, metric = "chebyshev")
    knn_index(x, degree = 513)
    knn_index(x, intermediate_degree = 1025)
    knn_index(x, intermediate_degree = 63)
    knn_index(x, precision = "half")
    knn_index(seq_len(2^25))
    knn_release(x)
  })
  expect_input_error(knn_index(x, seed = 0.5), "seed")
  expect_input_error(knn_index(x, degree = NULL), "degree")
})

test_that("rows are kept in single precision only where that changes no value", {
  withr::local_seed(1)
  x <- gaussian_rows(400, 8)
  twins <- rbind(x, x + 1e-6 * gaussian_rows(400, 8))
  for_each_device(function(device) {
    chooses_single <- function(x, ...) is_single(knn_index(x, degree = 8, ...))
    expect_false(chooses_single(x))
    expect_true(chooses_single(as_single(x)))
    expect_false(chooses_single(replace(as_single(x), 3199, 0.1)))
    expect_true(chooses_single(round(100 * x) + 1e6))
    expect_false(chooses_single(x + 1e6))
    expect_false(chooses_single(twins))
    expect_false(chooses_single(x + 1e4, metric = "cosine"))
    expect_false(chooses_single(x * 1e200))
    expect_false(chooses_single(x * 1e-200))
    expect_false(chooses_single(round(x), precision = "double"))
    expect_true(chooses_single(x + 1e3, precision = "single"))
    expect_input_error(knn_index(x * 1e200, precision = "single"), "Row 1 is too large")
  })
})

test_that("a row finds itself in single precision, at the distance that rounding has moved it", {
  withr::local_seed(1)
  x <- gaussian_rows(300, 8) + 1e3
  for_each_device(function(device) {
    nn <- knn_search(knn_index(x, precision = "single", degree = 8), x, k = 1)
    expect_identical(nn$idx, matrix(1:300))
    expect_equal(nn$dist[, 1], sqrt(rowSums((x - as_single(x))^2)))
  })
})

test_that("every container gives the same index, and is left as it was", {
  withr::local_seed(1)
  x <- matrix(sample(0:99, 64 * 64, TRUE), 64, dimnames = list(NULL, paste0("v", 1:64)))
  copy <- x + 0L
  for_each_device(function(device) {
    index <- knn_index(x)
    expect_identical(knn_index(x + 0), index)
    expect_identical(knn_index(as.data.frame(x)), index)
    expect_identical(knn_index(t(x), transposed = TRUE), index)
  })
  expect_identical(x, copy)
})

test_that("a seed fixes an index and its answers at any number of threads", {
  skip_on_cran()
  withr::local_seed(1)
  for (data in list(flat_rows(5200, 30), round(gaussian_rows(5200, 4)))) {
    data <- hold_out(data, 1100)
    stream <- .Random.seed
    for_each_device(function(device) {
      run <- function(threads) {
        index <- knn_index(data$x, degree = 12, seed = -7, threads = threads)
        nn <- knn_search(index, data$queries, method = "cagra", threads = threads)
        list(index, nn$idx, nn$dist, nn$info$recall)
      }
      first <- run(1)
      for (threads in if (device == "cuda") c(2, 5, 2, 2) else c(2, 5)) {
        expect_true(identical(run(threads), first), label = device)
      }
    })
    expect_identical(.Random.seed, stream)
  }
})

test_that("a build or a search can be cancelled, and the next call works", {
  skip_without_cpu()
  withr::local_options(warpknn.device = "cpu", cli.progress_handlers_only = "cli")
  withr::local_seed(1)
  x <- gaussian_rows(60000, 30)
  index <- knn_index(x[1:2000, ], degree = 8)
  before <- knn_search(index, x[1:5, ])
  expect_cancelled <- function(code) {
    cancel <- function(cnd) {
      if (!cancelled) {
        cancelled <<- TRUE
        rlang::abort("Cancelled.", class = "cancelled")
      }
      invokeRestart("muffleMessage")
    }
    cancelled <- FALSE
    expect_error(withCallingHandlers(code, cliMessage = cancel), class = "cancelled")
  }
  expect_cancelled(knn_index(x, progress = TRUE))
  expect_cancelled(knn_add(index, x, progress = TRUE))
  expect_cancelled(knn_search(index, x, method = cagra(itopk = 512), progress = TRUE))
  expect_same_graph(knn_search(index, x[1:5, ]), before)
})
