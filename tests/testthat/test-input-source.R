test_that("every container and layout gives the same graph", {
  withr::local_seed(1)
  # A square matrix would hide a transposition from any check of shapes.
  x <- matrix(sample(0:99, 64 * 64, TRUE), 64)
  untouched <- x + 0L
  truth <- oracle(x)
  mixed <- as.data.frame(x)
  mixed[1:20] <- lapply(mixed[1:20], as.double)
  for (data in list(x, x + 0, as.data.frame(x), mixed)) expect_solved(data, truth = truth)
  expect_solved(t(x), truth = truth, transposed = TRUE)
  expect_identical(x, untouched)
})

test_that("large inputs are read alike in every form, for every metric", {
  withr::local_seed(1)
  x <- matrix(sample(-999:999, 5003 * 37, TRUE), ncol = 37)
  doubles <- x + 0
  for_each_backend(function(backend) {
    for (metric in c("euclidean", "cosine", "correlation")) {
      graph <- function(data, ...) {
        lapply(knn_graph(data, 5, metric = metric, method = "exact", ...)[1:2], unname)
      }
      expected <- graph(doubles)
      expect_same_graph(graph(x), expected, backend)
      expect_same_graph(graph(as.data.frame(x)), expected, backend)
      expect_same_graph(graph(t(x), transposed = TRUE), expected, backend)
      expect_same_graph(graph(t(doubles), transposed = TRUE), expected, backend)
      expect_same_graph(graph(as.data.frame(t(x)), transposed = TRUE), expected, backend)
    }
  })
  expect_true(all(doubles == x))
})

test_that("transposed doubles that need all their precision are read correctly", {
  withr::local_seed(1)
  x <- gaussian_rows(4100, 11)
  expect_solved(t(x), truth = oracle(x), transposed = TRUE)
})

test_that("logical data counts as zeros and ones", {
  withr::local_seed(1)
  x <- gaussian_rows(200, 30) > 0
  expect_solved(x, truth = oracle(x + 0))
  expect_solved(as.data.frame(x), truth = oracle(x + 0))
})

test_that("a plain vector is one column", {
  expect_solved(1:100, truth = oracle(matrix(1:100)))
  expect_same_graph(knn_graph(array(c(3, 1, 4), 3), 2), knn_graph(c(3, 1, 4), 2))
  expect_equal(dim(knn_graph(1:100, 1, transposed = TRUE)$idx), c(1, 1))
})

test_that("tibbles and columns that are numbers in disguise are read", {
  expected <- knn_graph(cbind(c(1, 2, 4, 8), c(0, 1, 0, 1), c(5, 3, 2, 9)), 3)
  frame <- data.frame(a = I(c(1, 2, 4, 8)), b = c(FALSE, TRUE, FALSE, TRUE))
  frame$c <- matrix(c(5L, 3L, 2L, 9L))
  expect_same_graph(knn_graph(frame, 3), expected)
  skip_if_not_installed("tibble")
  expect_same_graph(knn_graph(tibble::as_tibble(frame), 3), expected)
})

test_that("the observations' names become row names", {
  names_of <- function(...) {
    nn <- knn_graph(..., k = 2)
    expect_identical(dimnames(nn$dist), dimnames(nn$idx))
    dimnames(nn$idx)
  }
  expect_equal(names_of(mtcars), list(rownames(mtcars), NULL))
  expect_equal(names_of(as.matrix(mtcars)), list(rownames(mtcars), NULL))
  expect_equal(names_of(mtcars, transposed = TRUE), list(names(mtcars), NULL))
  expect_equal(names_of(t(mtcars), transposed = TRUE), list(rownames(mtcars), NULL))
  expect_equal(names_of(iris[c(9, 4, 7), 1:4]), list(c("9", "4", "7"), NULL))
  expect_null(names_of(iris[1:4]))
})

test_that("R allocates the result once, and no copy of the data", {
  skip_if_not(capabilities("profmem"))
  withr::local_seed(1)
  doubles <- gaussian_rows(3000, 100)
  rownames(doubles) <- paste0("row", 1:3000)
  # R wraps a large shared vector that gains an attribute, and copies it if asked to write.
  wrapped <- structure(doubles, note = "shared")
  inputs <- list(doubles, wrapped, doubles > 0, as.data.frame(doubles))
  log <- withr::local_tempfile()
  for (data in inputs) {
    Rprofmem(log, threshold = 1e6)
    knn_graph(data, 100, device = "cpu")
    Rprofmem(NULL)
    expect_length(grep("^[0-9]+ :", readLines(log)), 2)
  }
})

test_that("columns that are not numbers are refused by name", {
  frame <- data.frame(
    fine = 1:3,
    `a {factor}` = factor(1:3),
    day = as.Date("2020-01-01") + 1:3,
    text = letters[1:3],
    check.names = FALSE
  )
  frame$pair <- cbind(1:3, 4:6)
  frame$items <- I(list(1, 2, 3))
  frame$big <- structure(c(1, 2, 3), class = "integer64")
  frame$time <- as.POSIXct(frame$day)
  frame$span <- frame$day - frame$day[[1]]
  frame$nested <- data.frame(a = 1:3)
  frame$complex <- 1:3 + 1i
  for (name in names(frame)[-1]) {
    expect_input_error(knn_graph(frame[c("fine", name)], 2), name, fixed = TRUE)
  }
  expect_snapshot(knn_graph(frame, 2), error = TRUE)
})

test_that("a data frame with columns of the wrong length is refused", {
  ragged <- structure(list(a = 1:5, b = 1:2), class = "data.frame", row.names = c(NA, -5L))
  expect_input_error(knn_graph(ragged, 2), "Column 2 stores 2 values")
})

test_that("other containers are refused with a list of those that work", {
  others <- list(
    NULL, letters, list(1, 2), factor(1:5), Sys.Date() + 1:5, dist(1:5), array(1:8, c(2, 2, 2)),
    matrix(1i, 3, 3), structure(matrix(1, 3, 3), class = "integer64"), mean
  )
  for (data in others) expect_input_error(knn_graph(data, 1), "Use a double, integer or logical")
  expect_snapshot(knn_graph(matrix("a", 3, 3)), error = TRUE)
})

test_that("empty and oversized data are refused", {
  expect_snapshot(error = TRUE, {
    knn_graph(matrix(0, 0, 3))
    knn_graph(iris[0])
    # R stores only the two ends of these.
    knn_graph(seq_len(2^30))
    knn_graph(seq_len(2^32), 1, transposed = TRUE)
  })
})
