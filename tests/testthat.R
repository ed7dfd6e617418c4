library(testthat)
library(warpknn)

test_check("warpknn")
