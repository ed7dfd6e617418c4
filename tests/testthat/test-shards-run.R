skip_if_not_installed("future")

x <- withr::with_seed(1, as_floats(flat_rows(10000, 9, rank = 4)))
paths <- local_shard_files(x, c(1, 70, 9, 20), frame = environment())

# Makes a worker kill itself in the `visit`-th part that scans a cell.
doom <- function(worker, visit) {
  arm <- function(left) {
    scan <- warpknn:::search_task
    utils::assignInNamespace("search_task", ns = "warpknn", function(args) {
      left <<- left - !is.null(args$targets[[1]]$members)
      if (left == 0) tools::pskill(Sys.getpid(), tools::SIGKILL)
      scan(args)
    })
  }
  environment(arm) <- globalenv()
  parallel::clusterCall(worker, arm, visit)
}

test_that("workers give the results of one process, also after one has been killed", {
  withr::local_options(warpknn.threads = 1)
  for_each_worker_device(function(device) {
    exact <- knn_graph(x, method = "exact")
    alone <- knn_graph(knn_shards(paths))
    expect_identical(alone$info$method, "cells")
    expect_no_faults(c(graph_faults(alone, oracle(x), 15), recall_faults(alone, exact)), device)

    shards <- knn_shards(paths, checkpoint = withr::local_tempdir())
    doom(local_workers()[1], visit = 2)
    cnd <- expect_error(knn_graph(shards), "A worker died", class = "warpknn_error_worker")
    expect_s3_class(cnd, "warpknn_error")
    finished <- length(list.files(shards$checkpoint))

    local_workers()
    withr::local_seed(1)
    stream <- .Random.seed
    resumed <- knn_graph(shards)
    expect_same_graph(resumed, alone)
    expect_identical(resumed$info$recall, alone$info$recall)
    expect_identical(resumed$info$resumed, finished)
    expect_gt(finished, alone$info$parts / 2)

    expect_same_graph(knn_graph(knn_shards(cut_rows(x, c(5, 1, 2))), method = "exact"), exact)
    index <- knn_index(knn_shards(paths), degree = 8)
    expect_same_graph(knn_search(index, x[1:9, ], method = "exact"), knn_search(x, x[1:9, ]))
    expect_identical(.Random.seed, stream)
  })
})

test_that("workers divide the cores, pass on errors, and drop their indexes", {
  cluster <- local_workers()
  withr::local_options(warpknn.threads = NULL)
  index <- knn_index(knn_shards(local_shard_files(x[1:50, ], c(1, 1))))
  nn <- knn_search(index, x[1, ])
  expect_identical(nn$info$threads, max(as.integer(parallelly::availableCores()) %/% 2L, 1L))
  holding <- function() unlist(parallel::clusterEvalQ(cluster, !is.null(warpknn:::the$shard)))
  expect_identical(holding(), c(TRUE, TRUE))
  knn_release(index)
  expect_identical(holding(), c(FALSE, FALSE))
  expect_input_error(knn_search(index, c(x[1, -9], NA)), "Row 1, column 9 is NA")

  withr::local_options(warpknn.cpu_memory = 100)
  shards <- knn_shards(list(x))
  expect_error(knn_graph(shards, device = "cpu"), "one part", class = "warpknn_error_memory")
})

test_that("a plan that draws random numbers leaves the stream as it was, or absent", {
  # A part's arguments are evaluated as its future is started, which is when such a plan draws.
  run <- new_run(runtime_settings("cpu", 1, FALSE), NULL)
  draw <- function() {
    collect_tasks(run, "drawing", "sort", list(list()), function(spec) stats::runif(2))
  }
  withr::local_seed(1)
  stream <- .Random.seed
  expect_length(draw()[[1]], 2)
  expect_identical(.Random.seed, stream)
  rm(".Random.seed", envir = globalenv())
  expect_length(draw()[[1]], 2)
  expect_false(exists(".Random.seed", globalenv()))
})

test_that("a limit on future's globals, as Seurat's users set, does not stop a payload", {
  withr::local_options(future.globals.maxSize = 1000, warpknn.threads = 1)
  local_workers(1)
  rows <- x[1:500, ]
  expect_same_graph(knn_graph(knn_shards(list(rows)), method = "exact"), knn_graph(rows))
})

test_that("an error of future's own is not blamed on a dead worker", {
  run <- new_run(runtime_settings("cpu", 1, FALSE), NULL)
  refusal <- future::FutureError("Will not launch future")
  cnd <- expect_error(stop_task_failed(run, refusal, list()), class = "warpknn_error_worker")
  expect_match(conditionMessage(cnd), "future could not run.*Will not launch")
  expect_no_match(conditionMessage(cnd), "died")
})
