test_that("an index is loaded once, until it is released, and saves nothing of that", {
  withr::local_seed(1)
  x <- gaussian_rows(500, 5)
  for_each_device(function(device) {
    index <- knn_index(x, degree = 8)
    saved <- serialize(index, NULL)
    search <- function(of = index) knn_search(of, x[1:9, ], method = "cagra")
    expect_equal(loads_in(nn <- search()), 0)
    expect_equal(loaded_on(index), getOption("warpknn.device"))

    expect_identical(expect_invisible(knn_release(index)), index)
    expect_length(loaded_on(index), 0)
    expect_identical(serialize(index, NULL), saved)
    expect_equal(loads_in(expect_same_graph(search(), nn)), 1)
    copy <- reloaded(index)
    expect_equal(loads_in(for (i in 1:3) expect_same_graph(search(copy), nn)), 1)
  })
})

test_that("a changed copy is never answered from the original's loaded rows", {
  for_each_device(function(device) {
    index <- as_format_1(knn_index(c(0, 1, 3, 7, 15), precision = "double"))
    nearest <- function(of) knn_search(of, 100, k = 1)$idx[[1]]
    copy <- index
    copy$values[[2]] <- 99
    expect_equal(c(nearest(index), nearest(copy), nearest(index)), c(5, 2, 5))
    # With no other owner in sight, R would change this vector in place.
    rm(copy)
    index$values[[3]] <- 99
    expect_equal(nearest(index), 3)

    index <- knn_index(c(0, 1, 3, 7, 15), precision = "double")
    index$values[[1]][[3]] <- 99
    expect_error(nearest(index), class = "warpknn_error_format")
  })
})

test_that("each device has its own copy, which is replaced when its settings change", {
  index <- line_index()
  search_with <- function(...) withr::with_options(list(...), knn_search(index, 2, k = 1))
  on_cpu <- function() search_with(warpknn.device = "cpu", warpknn.test.simd = "baseline")
  expect_equal(c(loads_in(on_cpu()), loads_in(on_cpu())), c(1, 0))

  skip_without_gpu()
  on_gpu <- function(...) search_with(warpknn.device = "cuda", ...)
  expect_equal(c(loads_in(on_gpu()), loads_in(on_cpu()), loads_in(on_gpu())), c(1, 0, 0))
  expect_equal(loaded_on(index), c("cpu", "cuda:0"))
  expect_equal(loads_in(on_gpu(warpknn.test.shared_memory = 65536)), 1)
  expect_equal(loads_in(on_gpu(warpknn.test.shared_memory = 65536, warpknn.gpu_memory = 2^32)), 1)
})

test_that("collecting an index drops its loaded copy", {
  for_each_device(function(device) {
    empty_cache()
    held <- cache_counts()$held
    indexes <- lapply(1:5, function(i) knn_index(1:20 + i))
    expect_equal(cache_counts()$held, held + 5)
    indexes <- indexes[1]
    gc()
    expect_equal(cache_counts()$held, held + 1)
    expect_equal(knn_search(indexes[[1]], 5, k = 1)$idx[[1]], 4)
  })
})

test_that("a search survives the release of its index by a handler", {
  skip_without_cpu()
  withr::local_options(warpknn.device = "cpu", cli.progress_handlers_only = "cli")
  withr::local_seed(1)
  index <- knn_index(gaussian_rows(2000, 10), degree = 16)
  queries <- gaussian_rows(4000, 10)
  release <- function(cnd) {
    knn_release(index)
    invokeRestart("muffleMessage")
  }
  nn <- withCallingHandlers(
    knn_search(index, queries, method = cagra(itopk = 512), progress = TRUE),
    cliMessage = release
  )
  expect_length(loaded_on(index), 0)
  expect_gt(search_recall(nn, knn_search(index, queries, method = "exact")), 0.999)
})

test_that("a call that runs out of GPU memory is made once more, after a collection", {
  attempts <- function(...) {
    kinds <- c(...)
    count <- 0
    collected <- FALSE
    attempt <- function() {
      count <<- count + 1
      if (count == 1) reg.finalizer(new.env(), function(env) collected <<- TRUE)
      if (count > length(kinds)) {
        return("done")
      }
      structure(list(kind = kinds[[count]], message = "None."), class = "warpknn_failure")
    }
    value <- tryCatch(run_core(attempt), warpknn_error_memory = function(cnd) "memory error")
    list(value = value, count = count, collected = collected)
  }
  expect_equal(attempts("gpu_memory"), list(value = "done", count = 2, collected = TRUE))
  expect_equal(attempts("gpu_memory", "gpu_memory")[1:2], list(value = "memory error", count = 2))
  expect_equal(attempts("memory")[1:2], list(value = "memory error", count = 1))
})

test_that("on the GPU an index holds little more than its rows and graph, and a result nothing", {
  skip_without_gpu()
  withr::local_seed(1)
  withr::local_options(warpknn.device = "cuda")
  x <- as_single(flat_rows(20000, 128))
  empty_cache()
  index <- knn_index(x)
  size <- bytes_in_use()
  expect_gt(size, 4 * length(x))
  expect_lte(size, 1.9 * 4 * length(x) + 4 * length(index$edges))
  for (method in c("exact", "auto", "cagra")) knn_search(index, x[1:4100, ], method = method)
  knn_search(x, x[1:10, ])
  expect_input_error(knn_search(index, x[1:100, ] / 0, method = "cagra"))
  expect_equal(bytes_in_use(), size)
  knn_release(index)
  expect_equal(bytes_in_use(), 0)
})

test_that("under any cap on GPU memory a verb works or is a memory error, and leaks nothing", {
  skip_without_gpu()
  withr::local_seed(1)
  withr::local_options(warpknn.device = "cuda")
  x <- gaussian_rows(8000, 16)
  index <- knn_index(x, degree = 16)
  verbs <- list(
    function() knn_index(x, degree = 16)$edges,
    function() knn_add(index, x[1:500, ] + 1)$edges,
    function() knn_search(index, x[1:500, ], method = "cagra")$idx
  )
  for (verb in verbs) {
    expected <- verb()
    outcomes <- vapply(2^c(14, 18, 20:23, 25, 32), FUN.VALUE = NA, function(cap) {
      withr::local_options(warpknn.gpu_memory = cap)
      tryCatch(length(verb()) == length(expected), warpknn_error_memory = function(cnd) NA)
    })
    expect_equal(outcomes[c(1, 8)], c(NA, TRUE))
    empty_cache()
    expect_equal(bytes_in_use(), 0)
    expect_identical(verb(), expected)
  }
})
