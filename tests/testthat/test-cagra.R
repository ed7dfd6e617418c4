test_that("settings print, with those left open as automatic", {
  expect_snapshot(cagra(itopk = 64, blocks = "multi"))
})

test_that("settings outside their limits are refused by name", {
  expect_snapshot(error = TRUE, {
    cagra(itopk = 2049)
    cagra(width = 65)
    cagra(max_iterations = 0)
    cagra(blocks = "many")
    cagra(persistent = NA)
  })
})

test_that("settings at their limits give sound answers", {
  withr::local_seed(1)
  data <- hold_out(as_single(gaussian_rows(2540, 6)), 40)
  truth <- search_oracle(data$x, data$queries)
  limits <- list(
    list(k = 1, itopk = 1, width = 1, max_iterations = 1),
    list(k = 5, itopk = 5, width = 64, max_iterations = .Machine$integer.max),
    list(k = 2048, itopk = 2048, width = 64, max_iterations = 100)
  )
  for_each_device(function(device) {
    indexes <- list(knn_index(data$x, degree = 1), knn_index(data$x, degree = 33))
    if (device == "cuda") indexes <- c(indexes, list(knn_index(data$x, degree = 512)))
    for (index in indexes) {
      for (limit in limits) {
        for (blocks in c("single", "multi")) {
          method <- do.call(cagra, c(limit[-1], blocks = blocks))
          nn <- knn_search(index, data$queries, limit$k, method = method)
          expect_no_faults(search_faults(nn, truth, limit$k), paste(device, toString(limit)))
        }
      }
    }
  })
})

test_that("blocks and persistence change no answer, and every number does", {
  withr::local_seed(1)
  data <- hold_out(as_single(gaussian_rows(4150, 27)), 150)
  truth <- search_oracle(data$x, data$queries)
  # No two numbers are equal, so that a swap of any two shows. Each row differs from the first in
  # one number or in one swap.
  runs <- list(
    c(k = 7, itopk = 48, width = 3, max_iterations = 5),
    c(k = 7, itopk = 48, width = 5, max_iterations = 3),
    c(k = 7, itopk = 48, width = 4, max_iterations = 5),
    c(k = 7, itopk = 48, width = 3, max_iterations = 6),
    c(k = 7, itopk = 9, width = 3, max_iterations = 5),
    c(k = 11, itopk = 48, width = 3, max_iterations = 5)
  )
  for_each_device(function(device) {
    index <- knn_index(data$x, degree = 20)
    search <- function(run, size = 150, ...) {
      method <- do.call(cagra, c(as.list(run[-1]), list(...)))
      search_in_pieces(index, data$queries, size, k = run[["k"]], method = method)
    }
    whole <- knn_search(index, data$queries, 7, method = do.call(cagra, as.list(runs[[1]][-1])))
    expect_no_faults(search_faults(whole, truth, 7), device)
    expect_equal(whole$info$exact_rows, 0)

    expected <- lapply(runs, search, blocks = "single")
    expect_length(unique(expected), length(runs))
    ways <- expand.grid(
      size = if (device == "cuda") c(1, 7, 150) else 150,
      blocks = c("single", "multi"), persistent = c(FALSE, TRUE), stringsAsFactors = FALSE
    )
    for (way in split(ways, seq_len(nrow(ways)))) {
      found <- lapply(runs, function(run) do.call(search, c(list(run), way)))
      expect_true(identical(found, expected), label = paste(device, toString(way)))
    }
  })
})
