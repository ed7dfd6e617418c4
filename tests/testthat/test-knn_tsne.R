test_each_device("each row's entropy is that of the perplexity, at any scale", {
  withr::local_seed(1)
  # Rows of very different densities, and one that is far from all others.
  x <- rbind(gaussian_rows(100, 4), 1e-6 * gaussian_rows(40, 4), 1e4)
  for (perplexity in c(1, 1.5, 7.3, 30)) {
    for (unit in c(1e-100, 1, 1e100)) {
      nn <- knn_graph(x * unit, floor(3 * perplexity) + 1)
      p <- layout_weights(hook_graph(nn, perplexity, symmetric = FALSE))
      expect_lt(max(abs(apply(p, 1, entropy) - log(perplexity))), 5e-7)
      expect_lt(max(abs(rowSums(p) - 1)), 1e-6)
    }
  }
  joint <- layout_weights(hook_graph(nn, 30))
  expect_lt(max(abs(joint - nrow(x) * as.matrix(joint_oracle(nn, 30)))), 1e-5)
})

test_each_device("more ties than the perplexity share a row's weight equally", {
  nn <- knn_graph(c(rep(0, 9), 1:20), 16)
  p <- layout_weights(hook_graph(nn, 5, symmetric = FALSE))
  expect_equal(p[1:9, 1:9], (1 - diag(9)) / 8, tolerance = 1e-6)
})

test_each_device("a layout is as faithful as Rtsne's, and reports what it kept", {
  x <- fashion_sample$pixels[1:500, ]
  nn <- knn_graph(x, 91)
  layout <- knn_tsne(nn)
  expect_equal(layout$info$kept, true_kept(x, layout$coords), tolerance = 1e-3)

  skip_if_not_installed("Rtsne")
  withr::local_seed(1)
  theirs <- do.call(Rtsne::Rtsne_neighbors, as_rtsne(nn))$Y
  expect_gt(layout$info$kept, 0.95 * true_kept(x, theirs))
  expect_gt(kept_triplets(x, layout$coords), kept_triplets(x, theirs) - 0.02)
})

test_each_device("duplicated rows are ordinary input", {
  layout <- knn_tsne(iris[1:4])
  expect_gt(group_accuracy(layout$coords, iris$Species), 0.9)
  expect_lt(dist(layout$coords[c(102, 143), ]), 0.02 * layout_span(layout$coords))

  groups <- rep(1:4, each = 50)
  for (perplexity in c(5, 30)) {
    coords <- knn_tsne(diag(4)[groups, ], perplexity = perplexity)$coords
    apart <- as.matrix(dist(coords))
    is_within <- outer(groups, groups, "==")
    expect_lt(max(apart[is_within]), min(apart[!is_within]))
  }
  expect_true(all(is.finite(knn_tsne(matrix(1, 4, 2), perplexity = 1)$coords)))
})

test_each_device("a graph without clusters neither collapses nor flies apart", {
  withr::local_seed(1)
  nn <- knn_graph(gaussian_rows(1000, 1000), 91)
  for (exaggeration in c(1, 30)) {
    layout <- knn_tsne(nn, exaggeration = exaggeration)
    expect_lt(layout_span(layout$coords), 200)
    expect_identical(anyDuplicated(layout$coords), 0L)
    expect_true(is.finite(layout$info$kl))
  }
})

test_each_device("the grid is bounded however wide or narrow the layout is", {
  withr::local_seed(1)
  graph <- hook_graph(knn_graph(gaussian_rows(50, 2), 16), 5)
  for (coords in list(matrix(0, 50, 2), 1e-20 * gaussian_rows(50, 2), 1e9 * gaussian_rows(50, 1))) {
    expect_true(all(is.finite(unlist(tsne_gradient(graph, coords, 1, 1, on_grid = TRUE)))))
  }
})

test_that("a layout has its settings, and the same places from data and from any wide graph", {
  x <- as.matrix(USArrests)
  layout <- knn_tsne(x, perplexity = 5.5, iterations = 20, exaggeration = 2, init = "random")
  expect_identical(dimnames(layout$coords), list(rownames(x), c("TSNE1", "TSNE2")))
  expect_identical(
    layout$info[c("method", "k", "perplexity", "iterations", "exaggeration", "init")],
    list(
      method = "tsne", k = 17L, perplexity = 5.5, iterations = 20L, exaggeration = 2,
      init = "random"
    )
  )
  expect_output(print(layout), "t-SNE of 50 observations.*20 iterations.*KL divergence")
  for (nn in list(knn_graph(x, 40), knn_graph(x, 16, self = FALSE))) {
    again <- knn_tsne(nn, perplexity = 5.5, iterations = 20, init = "random")
    expect_identical(again$coords, layout$coords)
  }
})

test_that("any start is scaled down, and exaggeration draws clusters together", {
  given <- 1000 * as.matrix(iris[3:4])
  for (init in list("spectral", "pca", "random", given)) {
    start <- knn_tsne(iris[1:4], init = init, iterations = 0)$coords
    expect_equal(max(apply(start, 2, sd)), 1e-4, tolerance = 0.01)
  }
  expect_gt(min(diag(cor(start, given))), 0.999)
  setosa <- function(...) layout_span(knn_tsne(iris[1:4], iterations = 400, ...)$coords[1:50, ])
  expect_lt(setosa(exaggeration = 4), setosa() / 2)
})

test_that("bad arguments are refused, with the limit that they pass", {
  expect_input_error(knn_tsne(iris[1:31, 1:4]), "at most 10, not 30")
  expect_input_error(knn_tsne(1:3, perplexity = 1), "at least 4 rows")
  expect_input_error(knn_tsne(knn_graph(iris[1:4], 15)), "k = 91")
  expect_input_error(knn_tsne(knn_search(iris[1:4], iris[1:4], 91)))
  expect_input_error(knn_tsne(seq_len(20001), dims = 3), "20,000")
  wrong <- list(perplexity = 0.5, perplexity = NA, dims = 4, iterations = -1, exaggeration = 0.5)
  for (i in seq_along(wrong)) {
    expect_input_error(do.call(knn_tsne, c(list(iris[1:4]), wrong[i])), names(wrong)[[i]])
  }
})
