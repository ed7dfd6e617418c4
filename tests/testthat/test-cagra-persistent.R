resident <- cagra(itopk = 64, persistent = TRUE)

test_that("the persistent kernel stays between calls, and leaves when idle or dismissed", {
  skip_without_gpu()
  withr::local_seed(1)
  withr::local_options(warpknn.device = "cuda:0")
  data <- hold_out(gaussian_rows(5200, 16), 200)
  index <- knn_index(data$x)
  ordinary <- knn_search(index, data$queries, method = cagra(itopk = 64))
  # Collecting an earlier test's index would dismiss the kernel.
  gc()
  launches_for <- function(rows, method = resident) {
    before <- persistent_launches()
    nn <- search_in_pieces(index, data$queries[rows, , drop = FALSE], 1, method = method)
    launches <- persistent_launches() - before
    expect_identical(nn$idx, ordinary$idx[rows, , drop = FALSE])
    launches
  }

  expect_equal(launches_for(1:20, cagra(itopk = 64)), 0)
  # A pause of the machine may let it leave now and then.
  expect_true(launches_for(1:200) %in% 1:10)
  Sys.sleep(0.5)
  expect_equal(launches_for(1), 1)
  knn_search(index, data$queries[1, ], method = "exact")
  expect_equal(launches_for(2), 1)

  # Some of these arrive just as it is leaving.
  for (pause in seq(0.094, 0.104, by = 0.001)) {
    Sys.sleep(pause)
    expect_lte(launches_for(3), 1)
  }
})

test_that("a resident kernel serves the index, the removals and the filter of each call", {
  skip_without_gpu()
  withr::local_seed(1)
  withr::local_options(warpknn.device = "cuda:0")
  first <- knn_index(gaussian_rows(3000, 16))
  calls <- list(
    list(first),
    list(knn_index(gaussian_rows(3000, 16))),
    list(knn_remove(first, seq(1, 3000, by = 3))),
    list(first, filter = seq(1, 3000, by = 2)),
    list(first, filter = seq(2, 3000, by = 2))
  )
  query <- rnorm(16)
  search <- function(call, method) {
    do.call(knn_search, c(call, list(queries = query, method = method)))$idx
  }
  expected <- lapply(calls, search, cagra(itopk = 64))
  expect_length(unique(expected), length(calls))
  expect_identical(lapply(rep(calls, 3), search, resident), rep(expected, 3))
})

test_that("a resident kernel blocks no other call, no release, no collection and no exit", {
  skip_without_gpu()
  skip_without_hooks()
  withr::local_seed(1)
  # A block would end in the new process's timeout.
  run <- in_new_process(x = gaussian_rows(3000, 16), resident = resident, function(x, resident) {
    options(warpknn.device = "cuda")
    index <- knn_index(x)
    doomed <- knn_index(x[1:2000, ])
    ask <- function(target = index) knn_search(target, x[9, ], method = resident)$idx[[1]]
    others <- list(
      function() knn_graph(x),
      function() knn_search(index, x, method = "cagra"),
      function() knn_search(index, x[1, ], method = cagra(blocks = "multi")),
      function() knn_add(index, x[1:100, ] + 1),
      function() knn_release(index),
      function() {
        ask(doomed)
        doomed <<- NULL
        gc()
      }
    )
    answers <- vapply(others, FUN.VALUE = 0L, function(other) {
      ask()
      other()
      ask()
    })
    ask()
    knn_release(index)
    gc()
    bytes <- bytes_in_use()
    assign("kept", index, globalenv())
    list(answers = answers, bytes = bytes, last = ask())
  })
  expect_equal(run, list(answers = rep(9, 6), bytes = 0, last = 9))
})

test_that("R exits cleanly while the kernel is resident", {
  skip_without_gpu()
  script <- withr::local_tempfile(fileext = ".R")
  writeLines(con = script, c(
    "library(warpknn)",
    "options(warpknn.device = 'cuda', warpknn.threads = 2)",
    "index <- knn_index(matrix(sqrt(1:8000), ncol = 4))",
    "cat(knn_search(index, 1:4, method = cagra(persistent = TRUE))$info$persistent)"
  ))
  run <- callr::rscript(script, show = FALSE, timeout = 60, fail_on_status = FALSE)
  expect_equal(run[c("status", "stdout", "stderr")], list(status = 0, stdout = "TRUE", stderr = ""))
})
