# `x` cut into matrices that hold these `shares` of its rows.
cut_rows <- function(x, shares) {
  ends <- round(nrow(x) * cumsum(shares) / sum(shares))
  lapply(seq_along(ends), function(i) {
    x[setdiff(seq_len(ends[[i]]), seq_len(c(0, ends)[[i]])), , drop = FALSE]
  })
}

# The same as files, which go when the calling test ends.
local_shard_files <- function(x, shares, extension = "fbin", frame = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = frame)
  paths <- file.path(folder, paste0("shard", seq_along(shares), ".", extension))
  unlist(Map(write_vectors, cut_rows(x, shares), paths))
}

# Values that a file of floats holds exactly.
as_floats <- function(x) {
  round(x * 256) / 256
}

# Runs the calling test's futures on new R processes.
local_workers <- function(count = 2, frame = parent.frame()) {
  testthat::skip_if_not_installed("future")
  cluster <- parallelly::makeClusterPSOCK(count, rscript_libs = .libPaths())
  future::plan(future::cluster, workers = cluster)
  withr::defer(envir = frame, {
    future::plan(future::sequential)
    # One at a time, since a test may have killed one.
    for (i in seq_len(count)) try(parallel::stopCluster(cluster[i]), silent = TRUE)
  })
  cluster
}

# Calls `f(name)` on each device, the CPU at its best SIMD level only.
for_each_worker_device <- function(f) {
  testthat::skip_if_not_installed("future")
  devices <- c(intersect("cpu", tested_devices()), if (tests_gpu()) "cuda:0")
  testthat::skip_if(length(devices) == 0, "no device")
  for (device in devices) withr::with_options(list(warpknn.device = device), f(device))
}

# Gives a constant of the package another value until the calling test ends.
local_constant <- function(name, value, frame = parent.frame()) {
  usual <- get(name, asNamespace("warpknn"))
  utils::assignInNamespace(name, value, "warpknn")
  withr::defer(utils::assignInNamespace(name, usual, "warpknn"), envir = frame)
}

# Flips the top bit of one byte of a file.
flip_byte <- function(path, position) {
  bytes <- readBin(path, "raw", file.size(path))
  bytes[[position]] <- xor(bytes[[position]], as.raw(128))
  writeBin(bytes, path)
}

# Whether an index or its files hold `row`, as doubles or as floats.
holds_row <- function(index, row) {
  files <- lapply(knn_files(index), function(path) readBin(path, "raw", file.size(path)))
  bytes <- c(serialize(index, NULL), unlist(files))
  orders <- rep(c("big", "little"), each = 2)
  forms <- Map(writeBin, list(row), list(raw()), size = c(4, 8), endian = orders)
  any(lengths(lapply(forms, grepRaw, bytes, fixed = TRUE)) > 0)
}

# Evaluates `code` without its messages about the files of other indexes.
ignoring_other_files <- function(code) {
  suppressMessages(code, classes = "warpknn_message_files")
}

local_umask <- function(mask, frame = parent.frame()) {
  testthat::skip_on_os("windows")
  usual <- Sys.umask(mask)
  withr::defer(Sys.umask(usual), envir = frame)
}

modes_of <- function(paths) {
  unique(format(file.mode(paths)))
}
