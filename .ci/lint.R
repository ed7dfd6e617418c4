# Lints the files given as arguments. lintr looks names up in the installed package and on the
# search path, so that is given what the tests and vignettes see.

library(testthat)
library(warpknn)
helpers <- attach(NULL, name = "test helpers")
for (file in Sys.glob("tests/testthat/helper-*.R")) sys.source(file, helpers)

linters <- eval(str2lang(read.dcf(".lintr")[, "linters"]), asNamespace("lintr"))

# Measuring complexity takes as long as all the other linters. Three branches give a complexity of
# 10 at most, as nested loops, and the limit is 15. So only code with more of them is measured.
branches <- c("if", "for", "while", "repeat", "break", "next", "return", "&&", "||")
lint_complexity <- linters$cyclocomp_linter
linters$cyclocomp_linter <- lintr::Linter(name = "cyclocomp_linter", function(code) {
  if (sum(code$parsed_content$text %in% branches) > 3) lint_complexity(code) else list()
})

files <- commandArgs(trailingOnly = TRUE)
lints <- unlist(lapply(files, lintr::lint, linters = linters), recursive = FALSE)
for (lint in lints) print(lint)
quit(status = as.integer(length(lints) > 0))
