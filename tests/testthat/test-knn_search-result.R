test_that("a search prints what ran, and an estimate as an estimate", {
  walked <- line_search(method = "cagra")
  walked$info$recall <- 0.9951
  expect_snapshot(transform = hide_seconds, {
    line_search(2)
    line_search(numeric())
    walked
    knn_trim(walked, 2)
    line_search(1:1000, method = "cagra")
    summary(line_search(filter = c(1, 4)))
  })
})

test_that("the methods of a result skip the padding", {
  withr::local_pdf(NULL)
  nn <- line_search(filter = c(1, 4))
  expect_identical(nn$idx, rbind(p = c(1L, 4L, NA), q = c(4L, 1L, NA)))
  expect_identical(nn$dist, rbind(p = c(0, 7, NA), q = c(1, 6, NA)))
  expect_identical(
    as.data.frame(nn),
    data.frame(
      from = rep(1:2, each = 2), to = c(1L, 4L, 4L, 1L), rank = rep(1:2, 2),
      distance = c(0, 7, 1, 6)
    )
  )
  expect_equal(range(summary(nn)$k_distance), c(6, 7))
  expect_equal(summary(nn)[c("unlisted", "coincident")], list(unlisted = 3, coincident = 1))
  expect_silent(plot(nn))
  expect_silent(plot(line_search(2)))
})

test_that("a result without neighbours can be summarised, trimmed and compared", {
  for (nn in list(line_search(numeric()), line_search(filter = integer()))) {
    expect_output(print(summary(nn)), "no query lists: 5")
    expect_equal(dim(as.data.frame(nn)), c(0, 4))
    expect_equal(ncol(knn_trim(nn, 2)$idx), 2)
    expect_equal(knn_recall(nn, nn), 1)
    expect_equal(knn_recall(nn, nn$idx), 1)
    expect_input_error(plot(nn), "no neighbours")
  }
})

test_that("a search is trimmed like a graph, but has no column for the row itself", {
  nn <- line_search()
  expect_same_graph(knn_trim(nn, 2), line_search(k = 2))
  expect_snapshot(error = TRUE, {
    knn_trim(nn, 2, self = TRUE)
    knn_trim(nn, 4)
    as_rtsne(nn)
    knn_recall(line_search(1:5), line_graph())
  })
})

test_that("the recall of a search counts a query's own number, and not the padding", {
  nn <- line_search()
  expect_equal(knn_recall(nn, line_search(k = 5)), 1)
  expect_equal(knn_recall(nn, rbind(c(1, 4, 5), c(2, 1, 5))), 2 / 6)

  strict <- line_search(filter = c(1, 4))
  expect_equal(knn_recall(strict, strict), 1)
  expect_equal(knn_recall(strict, rbind(c(1, 4, NA), c(4, 2, NA))), 3 / 4)
  expect_equal(knn_recall(strict, nn), 2 / 6)
  # Row 2 is not in the truth, but is nearer than its last row.
  expect_equal(knn_recall(line_search(filter = c(2, 5)), strict), 2 / 4)
})

test_that("recall by distance holds for the negative distances of the inner product", {
  x <- cbind(c(3, 2, 2, 1))
  search <- function(...) knn_search(x, 1, k = 2, metric = "inner_product", ...)
  expect_equal(search()$dist, rbind(c(-3, -2)))
  expect_equal(knn_recall(search(filter = c(1, 3)), search()), 1)
  expect_equal(knn_recall(search(filter = c(1, 4)), search()), 0.5)
})

test_that("uwot places new points from a search as it is", {
  skip_if_not_installed("uwot")
  withr::local_seed(1)
  group <- rep(1:2, 160)
  data <- hold_out(gaussian_rows(320, 5) + 20 * group, 20)
  model <- uwot::umap(
    NULL,
    nn_method = knn_graph(data$x), ret_model = TRUE, n_epochs = 50, init = "random", n_threads = 1
  )
  nn <- knn_search(knn_index(data$x), data$queries, k = 15)
  placed <- uwot::umap_transform(NULL, model, nn_method = nn, n_threads = 1)
  expect_equal(group[knn_search(model$embedding, placed, k = 1)$idx], group[301:320])
})
