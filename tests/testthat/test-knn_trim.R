test_that("trimming gives what a narrower search would, with self kept, added or dropped", {
  points <- c(a = 0, b = 0, c = 0, d = 7, e = 15)
  for (had_self in c(TRUE, FALSE)) {
    wide <- line_graph(points, k = 3 + had_self, self = had_self)
    expect_same_graph(knn_trim(wide, 2), line_graph(points, 2, self = had_self))
    for (self in c(TRUE, FALSE)) {
      for (k in seq_len(3 + self)) {
        trimmed <- knn_trim(wide, k, self = self)
        expect_s3_class(trimmed, "warpknn_result")
        expect_same_graph(trimmed, line_graph(points, k, self = self))
        expect_identical(trimmed$info$self, self)
      }
    }
  }
})

test_that("too narrow a result is an error that gives the k to use", {
  nn <- line_graph()
  expect_input_error(knn_trim(line_graph(self = FALSE), 5, self = TRUE), "k = 4")
  expect_snapshot(error = TRUE, {
    knn_trim(nn, 4)
    knn_trim(nn, 3, self = FALSE)
    knn_trim(nn, 6)
  })
})

test_that("wrong arguments are refused", {
  nn <- line_graph()
  expect_input_error(knn_trim(), "`x`")
  expect_input_error(knn_trim(nn$idx, 2), "`x`")
  expect_input_error(knn_trim(nn), "`k`")
  expect_input_error(knn_trim(nn, 0), "`k`")
  expect_input_error(knn_trim(nn, 2, FALSE), "no name")
  expect_input_error(knn_trim(nn, 2, self = NA), "`self`")
})
