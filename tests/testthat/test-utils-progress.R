local_visible_bars <- function(env = parent.frame()) {
  withr::local_options(cli.dynamic = FALSE, cli.progress_handlers_only = "cli", .local_envir = env)
}

test_that("a bar shows each phase, survives a finished step, and closes with its frame", {
  local_visible_bars()
  open_bars <- cli::cli_progress_num()
  work <- function() {
    report <- progress_reporter(TRUE, environment())
    report("first", 1)
    report("second", 0.25)
  }
  shown <- capture_messages(work())
  expect_match(shown[[1]], "100% | first", fixed = TRUE)
  expect_match(shown[[2]], "25% | second", fixed = TRUE)
  expect_equal(cli::cli_progress_num(), open_bars)
})

test_that("by default a bar is for interactive work that has taken a while", {
  local_visible_bars()
  expect_null(rlang::with_interactive(progress_reporter(FALSE), TRUE))

  work <- function(wait, interactive = TRUE) {
    rlang::local_interactive(interactive)
    report <- progress_reporter(NULL, environment())
    report("scanning", 0.1)
    Sys.sleep(wait)
    report("scanning", 0.5)
  }
  expect_length(capture_messages(work(0)), 0)
  expect_length(capture_messages(work(2.1, interactive = FALSE)), 0)
  expect_match(capture_messages(work(2.1))[[1]], "scanning")
})

test_that("a long search shows a bar, and can be cancelled from it", {
  skip_without_cpu()
  local_visible_bars()
  withr::local_seed(1)
  x <- gaussian_rows(100000, 50)
  open_bars <- cli::cli_progress_num()
  shown <- character()
  cancel_at_first <- function(cnd) {
    shown <<- c(shown, conditionMessage(cnd))
    if (length(shown) == 1) rlang::abort("Cancelled.", class = "cancelled")
    invokeRestart("muffleMessage")
  }
  expect_error(
    withCallingHandlers(
      knn_graph(x, method = "exact", device = "cpu", progress = TRUE),
      cliMessage = cancel_at_first
    ),
    class = "cancelled"
  )
  expect_match(shown[[1]], "Finding neighbours")
  expect_equal(cli::cli_progress_num(), open_bars)
  expect_equal(line_graph()$idx[5, ], 5:3)
})
