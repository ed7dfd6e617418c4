expect_interruptible <- function(device, n, d) {
  testthat::skip_if_not_installed("future")
  testthat::skip_if_not_installed("Matrix")
  if (device != "cpu") skip_without_hooks()
  faults <- helper_in_new_process("interrupt_faults", device, n, d)
  for (name in names(faults)) expect_no_faults(faults[[name]], paste("interrupting", name))
}

test_that("Ctrl-C stops every long call on the CPU, and the next call works", {
  skip_on_cran()
  skip_on_os("windows")
  skip_without_cpu()
  expect_interruptible("cpu", n = 2e5, d = 32)
})

test_that("Ctrl-C stops every long call on the GPU, frees its memory, and the next call works", {
  skip_without_gpu()
  expect_interruptible("cuda", n = 2e6, d = 32)
})

test_that("a time limit stops a search with R's own error", {
  skip_without_cpu()
  withr::local_seed(1)
  x <- gaussian_rows(2e5, 50)
  limited <- function() {
    on.exit(setTimeLimit())
    setTimeLimit(elapsed = 0.5)
    knn_graph(x, method = "exact", device = "cpu")
  }
  expect_error(limited(), "time limit")
  expect_equal(line_graph()$idx[5, ], 5:3)
})
