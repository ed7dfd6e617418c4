# What the benchmarks share: the sets of make_data.py, and timing.

read_set <- function(folder, name) {
  path <- list.files(folder, paste0("^", name, "[.].*[.]f64$"), full.names = TRUE)
  shape <- as.integer(strsplit(sub(".*[.](.*)[.]f64$", "\\1", path), "x")[[1]])
  values <- readBin(path, "double", prod(shape))
  dim(values) <- shape
  values
}

# Calls `run` once to warm up and then `times` times. Gives the last result and all the seconds.
time_runs <- function(run, times) {
  seconds <- numeric(times + 1)
  for (i in seq_along(seconds)) {
    result <- NULL
    gc()
    start <- Sys.time()
    result <- run()
    seconds[i] <- as.numeric(Sys.time() - start, units = "secs")
  }
  list(result = result, first = seconds[1], seconds = seconds[-1])
}

format_runs <- function(runs) {
  times <- 1000 * c(median(runs$seconds), range(runs$seconds), runs$first)
  do.call(sprintf, c("%.3f ms (%.3f to %.3f; first %.0f)", as.list(times)))
}

print_phases <- function(seconds) {
  cat("  ms: ", toString(sprintf("%s %.2f", names(seconds), 1000 * seconds)), "\n", sep = "")
}
