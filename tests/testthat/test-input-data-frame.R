local_csv <- function(x, ..., env = parent.frame()) {
  path <- withr::local_tempfile(fileext = ".csv", .local_envir = env)
  utils::write.csv(x, path, ...)
  path
}

csv_readers <- function() {
  skip_if_not_installed("readr")
  skip_if_not_installed("data.table")
  list(
    utils::read.csv,
    function(path) suppressMessages(readr::read_csv(path, progress = FALSE, num_threads = 1)),
    function(path) data.table::fread(path, nThread = 1)
  )
}

test_that("every reader's table gives the result of the matrix, with columns in any order", {
  x <- `rownames<-`(as.matrix(mtcars), NULL)
  path <- local_csv(x, row.names = FALSE)
  reversed <- local_csv(x[, 11:1], row.names = FALSE)
  for (read in csv_readers()) {
    expect_same_graph(expect_silent(knn_graph(read(path))), knn_graph(x))
    index <- knn_index(read(path))
    expect_same_graph(knn_search(index, read(reversed)), knn_search(knn_index(x), x))
    expect_input_error(knn_search(read(path), read(path)[, -2]), 'Absent: "cyl"')
  }
  expect_same_graph(knn_graph(read.csv(local_csv(mtcars), row.names = 1)), knn_graph(mtcars))
})

test_that("the code that an error gives for dropping columns works", {
  x <- cbind(iris, `seen on` = as.Date("2020-01-01") + 1:150)
  many <- cbind(x, matrix("a", 150, 6))
  for (path in c(local_csv(x, row.names = FALSE), local_csv(many, row.names = FALSE))) {
    for (read in csv_readers()) {
      data <- read(path)
      message <- conditionMessage(expect_input_error(knn_graph(data), 'row 1 has "setosa"'))
      code <- str2lang(sub(".*(subset[(].*[)][)]).*", "\\1", message))
      dropped <- eval(code, list(data = data), globalenv())
      expect_identical(unname(knn_graph(dropped)$dist), knn_graph(iris[1:4])$dist)
    }
  }
})

test_that("row numbers that came from a file get a warning", {
  path <- local_csv(iris[c(9, 3, 70:90), 1:4])
  for (read in csv_readers()) {
    expect_warning(knn_graph(read(path)), "row numbers", class = "warpknn_warning_input")
    expect_silent(knn_graph(read(path)[, -1]))
  }
  expect_silent(knn_graph(data.frame(X = c(1, 1, 2), Y = 1:3), 2))
  expect_silent(knn_graph(data.table::as.data.table(matrix(1:6, 3)), 2))
})

test_that("numbers that were read as text are shown", {
  expect_snapshot(error = TRUE, {
    knn_graph(read.csv(text = "a;b\n1;2\n3;4"))
    knn_graph(read.csv(text = "a,b\n1,2\n3,n/a"))
  })
})
