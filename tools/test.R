# Runs the testthat files in the folders given as arguments against the installed warpknn, and
# closes with one count of all their test_that() blocks. WARPKNN_TEST_FILES is a pattern that
# chooses files by the part of their name between "test-" and ".R".

# Snapshot tests are skipped without it.
Sys.setenv(NOT_CRAN = "true")
# Files run side by side, two at a time unless TESTTHAT_CPUS says otherwise.
Sys.setenv(TESTTHAT_PARALLEL = Sys.getenv("TESTTHAT_PARALLEL", "true"))

# These files load Seurat or Bioconductor, after which each garbage collection takes about a second.
# So they come last, in processes of their own if files run side by side.
with_large_packages <- "^(interop-(bioc|seurat)|input-(containers|data-frame))$"

run_files <- function(topics, path) {
  results <- testthat::test_dir(
    path,
    filter = paste0("^", topics, "$", collapse = "|"),
    package = "warpknn", load_package = "installed", reporter = "summary", stop_on_failure = FALSE
  )
  as.data.frame(results)[c("failed", "error", "skipped")]
}

run_folder <- function(path) {
  topics <- sub("^test-(.*)[.]R$", "\\1", list.files(path, "^test-.*[.]R$"))
  topics <- grep(Sys.getenv("WARPKNN_TEST_FILES"), topics, value = TRUE)
  stopifnot("No test file matches." = length(topics) > 0)
  do.call(rbind, lapply(split(topics, grepl(with_large_packages, topics)), run_files, path))
}

tests <- do.call(rbind, lapply(commandArgs(trailingOnly = TRUE), run_folder))
failed <- tests$failed > 0 | tests$error
skipped <- tests$skipped & !failed
passed <- !failed & !skipped
cat(sprintf("%d passed, %d failed, %d skipped\n", sum(passed), sum(failed), sum(skipped)))
if (any(failed)) {
  quit(status = 1)
}
