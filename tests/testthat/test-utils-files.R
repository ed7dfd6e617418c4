skip_on_os("windows")

test_that("a link is followed even if it dangles, and a loop of links is refused", {
  withr::local_dir(withr::local_tempdir())
  dir.create("far")
  file.symlink("far/second", "first.fbin")
  file.symlink("target", "far/second")
  write_vectors(diag(2), "first.fbin")
  expect_identical(Sys.readlink(c("first.fbin", "far/second")), c("far/second", "target"))
  expect_identical(read_vectors("first.fbin"), diag(2))

  file.symlink("loop.fbin", "loop.fbin")
  expect_input_error(write_vectors(diag(2), "loop.fbin"), "loop.fbin.*form a loop")
})

test_that("a pipe is written to, and not replaced", {
  path <- withr::local_tempfile(fileext = ".u8bin")
  pipe <- withr::local_connection(fifo(path, "w+b"))
  write_vectors(7, path)
  expect_identical(readBin(pipe, "raw", 9), as.raw(c(1, 0, 0, 0, 1, 0, 0, 0, 7)))
})

test_that("a partial file is in a private folder, and a new file has the usual permissions", {
  local_umask("022")
  path <- withr::local_tempfile()
  write_atomically(path, function(temporary) expect_identical(modes_of(dirname(temporary)), "700"))
  expect_identical(modes_of(path), "644")
})

test_that("a full disk names the file, leaks no connection and keeps the old file", {
  skip_if_not_installed("future")
  paths <- local_shard_files(withr::with_seed(1, gaussian_rows(600, 3)), 1)
  folder <- dirname(paths)
  write_vectors(diag(2), file.path(folder, "old.fbin"))

  script <- withr::local_tempfile(lines = deparse(quote({
    library(warpknn)
    options(warpknn.device = "cpu", warpknn.threads = 1, cli.condition_width = Inf)
    report <- function(code) {
      cnd <- tryCatch(code, warpknn_error = identity)
      writeLines(paste(cnd$message, length(getAllConnections())))
    }
    # The first fits the connection's buffer, so it fails only as the file is closed.
    report(write_vectors(diag(25), "old.fbin"))
    report(write_vectors(diag(200), "old.fbin"))
    report(knn_index(knn_shards("shard1.fbin"), degree = 4))
    report(knn_graph(knn_shards("shard1.fbin", checkpoint = "parts")))
  })))
  # With that signal ignored, a write past the limit fails as on a full disk.
  command <- sprintf(
    "cd %s; trap '' XFSZ; ulimit -f 2; R_LIBS=%s %s --no-echo --no-save < %s", shQuote(folder),
    shQuote(paste(.libPaths(), collapse = ":")), shQuote(file.path(R.home("bin"), "R")),
    shQuote(script)
  )
  reports <- system(command, intern = TRUE)
  files <- c("old.fbin", "old.fbin", "shard1.fbin.*warpknn.rds", "parts/search_part")
  expect_length(reports, 4)
  for (i in 1:4) expect_match(reports[[i]], sprintf("^Can't write .*%s.* 3$", files[[i]]))
  expect_identical(read_vectors(file.path(folder, "old.fbin")), diag(2))
  left <- list.files(folder, all.files = TRUE, no.. = TRUE)
  expect_identical(left, c("old.fbin", "parts", "shard1.fbin"))
})
