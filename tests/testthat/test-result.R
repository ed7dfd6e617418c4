test_that("a result prints what ran and its recall", {
  exact <- line_graph()
  approximate <- line_graph(method = "nndescent", self = FALSE)
  approximate$info$recall <- 0.99996
  expect_snapshot(transform = hide_seconds, {
    exact
    approximate
    knn_trim(approximate, 2)
  })
  expect_output(expect_invisible(print(exact)))
})

test_that("a summary describes k-distances and in-degrees, without self", {
  points <- c(0, 0, 3, 7, 15)
  for (nn in list(line_graph(points, 3), line_graph(points, 2, self = FALSE))) {
    summary <- summary(nn)
    expect_equal(unname(summary$k_distance), c(3, 3, 3, 7, 12))
    expect_equal(unname(summary$in_degree), c(0, 1, 2, 3, 4))
    expect_equal(c(summary$unlisted, summary$coincident), c(1, 2))
  }
  expect_snapshot(summary, transform = hide_seconds)
  expect_equal(summary(line_graph(1, k = 1))$unlisted, 1)
})

test_that("a plot takes graphical parameters and restores the layout", {
  withr::local_pdf(NULL)
  nn <- knn_graph(iris[1:4])
  expect_identical(expect_invisible(plot(nn, col = "red", main = "Iris")), nn)
  expect_equal(par("mfrow"), c(1, 1))
  plot(nn, xaxs = "i")
  expect_equal(par("usr")[1:2], range(in_degrees(nn)))
  expect_silent(plot(line_graph(1, k = 1)))
})

test_that("a result becomes a data frame of edges", {
  expect_identical(
    as.data.frame(line_graph(c(a = 0, b = 1, c = 3), k = 2)),
    data.frame(
      from = rep(1:3, each = 2),
      to = c(1L, 2L, 2L, 1L, 3L, 2L),
      rank = rep(1:2, 3),
      distance = c(0, 1, 0, 1, 0, 2)
    )
  )
})

test_that("uwot takes a result as it is", {
  withr::local_seed(1)
  x <- gaussian_rows(500, 10)
  rownames(x) <- paste0("row", 1:500)
  nn <- knn_trim(knn_graph(x, 91), 15)
  expect_no_faults(graph_faults(nn, oracle(x), k = 15), "a trimmed graph")
  # uwot would take a partial match of either for one of its own settings.
  expect_false(any(grepl("^(type|index)", names(nn))))

  skip_if_not_installed("uwot")
  embedding <- uwot::umap(NULL, nn_method = nn, n_epochs = 10, init = "random", n_threads = 1)
  expect_equal(dim(embedding), c(500, 2))
  expect_equal(rownames(embedding), rownames(x))
})

test_that("a recall from a sample never prints as 1", {
  for_each_device(function(device) {
    graph <- knn_graph(1:50, 3, method = "nndescent")
    search <- knn_search(cbind(1:50), cbind(1:3), 3, method = "cagra")
    for (nn in list(graph, search)) {
      for (recall in c(nn$info$recall, 1 - 1e-15, 1)) {
        nn$info$recall <- recall
        expect_output(print(nn), "Recall: 0\\.")
        expect_output(print(summary(nn)), "Recall: 0\\.")
      }
    }
  })
})
