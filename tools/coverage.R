# The work of tools/coverage.sh, in a folder that holds the package's sources as warpknn/.

least_percent <- 90

# Builds and runs the suite, and gives the R lines' counts. gcov's are left beside the objects.
run_suite <- function() {
  # R's own -O2 stays, since the vector kernels crawl without it.
  options(covr.flags = c(CXX17FLAGS = "-g0 --coverage", LDFLAGS = "--coverage"))
  options(covr.gcov_args = "--no-output")
  # There is only one core.
  Sys.setenv(NOT_CRAN = "true", TESTTHAT_PARALLEL = "false")
  suite <- bquote({
    # Under covr, future sends its library path to workers that are busy, and takes their results
    # for the reply. The tests' workers have that path already.
    utils::assignInNamespace("addCovrLibPath", identity, "future")
    testthat::test_dir(
      .(normalizePath("warpknn/tests/testthat")),
      package = "warpknn", load_package = "installed", reporter = "summary"
    )
  })
  # covr warns that gcov has told it nothing.
  suppressWarnings(covr::package_coverage(
    "warpknn",
    type = "none", code = deparse(suite), clean = FALSE
  ))
}

r_lines <- function(coverage) {
  lines <- covr::tally_coverage(coverage, by = "line")
  data.frame(file = lines$filename, line = lines$line, ran = lines$value > 0)
}

# gcovr adds up a header's counts over all that include it, where covr would take the least.
cpp_lines <- function() {
  stopifnot(system2("gcovr", "--root warpknn --exclude '.*RcppExports' --json gcov.json") == 0)
  do.call(rbind, lapply(jsonlite::read_json("gcov.json")$files, function(file) {
    lines <- Filter(function(line) !isTRUE(line[["gcovr/noncode"]]), file$lines)
    data.frame(
      file = rep(file$file, length(lines)),
      line = vapply(lines, `[[`, 0, "line_number"),
      ran = vapply(lines, `[[`, 0, "count") > 0
    )
  }))
}

lines <- rbind(r_lines(run_suite()), cpp_lines())
utils::write.csv(lines[!lines$ran, c("file", "line")], "missed.csv", row.names = FALSE)

layers <- c(
  "R code" = "^R/", "Glue" = "^src/(r_|glue/)", "Core" = "^src/core/", "CPU back end" = "^src/cpu/"
)
ran <- lapply(layers, function(pattern) lines$ran[grepl(pattern, lines$file)])
percent <- 100 * vapply(ran, mean, 0)
writeLines(sprintf("%-13s %5.1f%% of %d lines", names(layers), percent, lengths(ran)))
writeLines(paste("The lines that did not run are in", normalizePath("missed.csv")))
quit(status = as.integer(!isTRUE(all(percent >= least_percent))))
