# Lints the files given as arguments. lintr looks names up in the installed package and on the
# search path, so that is given what the tests and vignettes see.

library(testthat)
library(warpknn)
helpers <- attach(NULL, name = "test helpers")
for (file in Sys.glob("tests/testthat/helper-*.R")) sys.source(file, helpers)

lints <- unlist(lapply(commandArgs(trailingOnly = TRUE), lintr::lint), recursive = FALSE)
for (lint in lints) print(lint)
quit(status = as.integer(length(lints) > 0))
