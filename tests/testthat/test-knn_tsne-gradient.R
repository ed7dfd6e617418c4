test_that("the gradient is within 1e-4 exactly and 2% on the grid, throughout a fit", {
  nn <- knn_graph(fashion_sample$pixels[1:701, ], 91)
  graph <- hook_graph(nn, 30)
  # The perplexity fixes the weights only to within the tolerance of their entropy, so the gradient
  # is judged for the package's own weights. The forces are also judged for the oracle's.
  p <- joint_oracle(nn, 30)
  weights <- methods::as(Matrix::drop0(layout_weights(graph) / 701), "generalMatrix")
  # The attraction all but cancels the repulsion twice: as the exaggeration ends, and at the end.
  cases <- data.frame(dims = c(2, 2, 2, 2, 2, 1, 3), steps = c(0, 100, 249, 300, 750, 400, 400))
  for (i in seq_len(nrow(cases))) {
    layout <- knn_tsne(nn, dims = cases$dims[[i]], iterations = cases$steps[[i]])
    exaggeration <- if (cases$steps[[i]] < 250) 12 else 1
    coords <- round_to_single(layout$coords)
    expected <- tsne_oracle(weights, coords, exaggeration)
    defined <- tsne_oracle(p, coords, exaggeration)
    expect_equal(layout$info$kl, defined$kl, tolerance = 1e-4)
    for_each_backend(function(backend) {
      label <- paste("case", i, "on", backend)
      residual <- tsne_residual(graph, coords, exaggeration)
      expect_equal(residual / expected$residual, 1, tolerance = 0.02, label = label)
      exact <- tsne_gradient(graph, coords, exaggeration, residual)
      expect_lt(gradient_error(exact, expected), 1e-4, label = label)
      expect_lt(force_error(exact, defined), 1e-6, label = label)
      expect_equal(exact$kl, defined$kl, tolerance = 1e-4, label = label)
      if (cases$dims[[i]] < 3) {
        on_grid <- tsne_gradient(graph, coords, exaggeration, residual, on_grid = TRUE)
        expect_lt(gradient_error(on_grid, defined), 0.02, label = label)
        expect_lt(force_error(on_grid, defined), 2e-3, label = label)
        expect_equal(on_grid$kl, defined$kl, tolerance = 1e-4, label = label)
      }
    })
  }
})

test_each_device("a layout that is at rest takes no more steps until the exaggeration ends", {
  nn <- knn_graph(fashion_sample$pixels[1:550, ], 91)
  after <- function(steps) knn_tsne(nn, iterations = steps)$coords
  at_rest <- after(250)
  expect_identical(after(200), at_rest)
  expect_lt(tsne_oracle(joint_oracle(nn, 30), at_rest, 12)$residual, 2e-4)
  expect_gt(max(abs(after(251) - at_rest)), 0.01)
})

test_each_device("forces that are too small to measure do not pass for rest", {
  withr::local_seed(1)
  nn <- knn_graph(gaussian_rows(300, 4), 31)
  graph <- hook_graph(nn, 10)
  p <- joint_oracle(nn, 10)
  places <- gaussian_rows(300, 2)
  for (scale in 10^seq(-10, -7, by = 0.5)) {
    coords <- round_to_single(scale * places)
    expected <- tsne_oracle(p, coords)$residual
    expect_gt(tsne_residual(graph, coords, 1), 0.99 * min(expected, 1), label = scale)
  }
})

test_that("the gradient is within 2% at the end of the smallest fit that takes a grid", {
  withr::local_seed(1)
  nn <- knn_graph(clustered_rows(5001, 8, 20, 6), 46)
  layout <- knn_tsne(nn, perplexity = 15)
  coords <- round_to_single(layout$coords)
  expected <- tsne_oracle(joint_oracle(nn, 15), coords)
  expect_equal(layout$info$kl, expected$kl, tolerance = 1e-4)
  graph <- hook_graph(nn, 15)
  for_each_device(function(device) {
    residual <- tsne_residual(graph, coords, 1)
    on_grid <- tsne_gradient(graph, coords, 1, residual, on_grid = TRUE)
    expect_lt(gradient_error(on_grid, expected), 0.02, label = device)
    exact <- tsne_gradient(graph, coords, 1, residual)
    expect_lt(gradient_error(exact, expected), 1e-4, label = device)
  })
})

test_each_device("a wide layout gets as fine a grid as a narrow one", {
  withr::local_seed(1)
  nn <- knn_graph(gaussian_rows(300, 4), 31)
  # Its two halves are 700 apart, which takes the longest lines that a grid can have.
  coords <- knn_tsne(nn, perplexity = 10, iterations = 300)$coords
  coords[, 1] <- coords[, 1] + 700 * (coords[, 1] > 0)
  coords <- round_to_single(coords)
  expected <- tsne_oracle(joint_oracle(nn, 10), coords)
  for (order in list(1:2, 2:1)) {
    found <- tsne_gradient(hook_graph(nn, 10), coords[, order], 1, residual = 0.02, on_grid = TRUE)
    found$gradient <- found$gradient[, order]
    expect_lt(force_error(found, expected), 0.02 * 0.02)
  }
})
