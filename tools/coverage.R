# Reports the coverage that tools/coverage.sh has measured. It runs in a folder that holds covr's
# counts as r-lines.csv, and gcov's beside the objects in warpknn/.

least_percent <- 90

r_lines <- function() {
  lines <- utils::read.csv("r-lines.csv")
  lines <- lines[!grepl("RcppExports", lines$filename), ]
  data.frame(
    file = file.path("R", basename(lines$filename)), line = lines$line, ran = lines$value > 0
  )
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

lines <- rbind(r_lines(), cpp_lines())
utils::write.csv(lines[!lines$ran, c("file", "line")], "missed.csv", row.names = FALSE)

layers <- c(
  "R code" = "^R/", "Glue" = "^src/(r_|glue/)", "Core" = "^src/core/", "CPU back end" = "^src/cpu/"
)
ran <- lapply(layers, function(pattern) lines$ran[grepl(pattern, lines$file)])
percent <- 100 * vapply(ran, mean, 0)
writeLines(sprintf("%-13s %5.1f%% of %d lines", names(layers), percent, lengths(ran)))
writeLines(paste("The lines that did not run are in", normalizePath("missed.csv")))
quit(status = as.integer(!isTRUE(all(percent >= least_percent))))
