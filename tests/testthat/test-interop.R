test_that("loading warpknn and searching loads no consumer", {
  loaded <- in_new_process(function() {
    as_dbscan(knn_graph(1:10, 3))
    loadedNamespaces()
  })
  consumers <- c("BiocNeighbors", "dbscan", "igraph", "Rtsne", "Seurat", "SeuratObject", "uwot")
  expect_equal(intersect(c("warpknn", consumers), loaded), "warpknn")
})

test_that("uwot's fuzzy graph is that of its own exact search", {
  skip_if_not_installed("uwot")
  x <- named_rows()
  run <- function(...) {
    withr::with_seed(1, uwot::umap(..., n_epochs = 0, ret_extra = "fgraph", n_threads = 1))
  }
  theirs <- run(x, n_neighbors = 15, nn_method = "fnn", init = "random")
  for_each_device(function(device) {
    ours <- run(NULL, nn_method = knn_graph(x, 15, method = "exact"), init = "random")
    expect_equal(ours$fgraph, theirs$fgraph, tolerance = 1e-6)
  })
})

test_that("the umap package gets the row itself first, whether or not the graph has it", {
  expected <- structure(
    list(
      indexes = rbind(a = 1:2, b = 2:1, c = 3:2, d = 4:3, e = 5:4),
      distances = cbind(0, c(a = 1, b = 1, c = 2, d = 4, e = 8))
    ),
    class = "umap.knn"
  )
  expect_identical(as_umap(line_graph(k = 2)), expected)
  expect_identical(as_umap(line_graph(k = 1, self = FALSE)), expected)
  expect_input_error(as_umap(line_graph(k = 1)), "k = 2")
  expect_input_error(as_umap(line_search()), "not a search")
})

test_that("a result with rows taken out or moved is refused", {
  for (rows in list(1:3, 5:1)) {
    nn <- line_graph()
    nn[c("idx", "dist")] <- list(nn$idx[rows, ], nn$dist[rows, ])
    for (convert in list(as_umap, as_rtsne, as_dbscan, as_sparse)) {
      expect_input_error(convert(nn), "as they were returned")
    }
  }
  near <- knn_radius(1:5, 1)
  near$idx <- near$idx[-1]
  expect_input_error(as_dbscan(near), "as they were returned")
  expect_input_error(as_dbscan(1:3), "knn_radius")
  expect_input_error(as_umap(near), "knn_graph")
  expect_input_error(as_sparse(), "`nn` is absent")
})

test_that("a result whose parts no longer match is refused by all that read it", {
  whole <- line_graph()
  edits <- list(
    list(idx = whole$idx[, 1:2]),
    list(dist = NULL),
    list(idx = whole$idx[2:4, ], dist = whole$dist[2:4, ]),
    list(idx = whole$idx[5:1, ], dist = whole$dist[5:1, ])
  )
  readers <- list(
    as.data.frame, summary, plot,
    function(nn) knn_trim(nn, 1, self = FALSE),
    function(nn) knn_recall(nn, whole),
    function(nn) knn_recall(whole, nn)
  )
  for (edit in edits) {
    for (read in readers) {
      expect_input_error(read(utils::modifyList(whole, edit)), "as they were returned")
    }
  }
  near <- knn_radius(1:5, 1)
  near$dist <- rev(near$dist)[-1]
  expect_input_error(as.data.frame(near), "as they were returned")
  whole$idx[2, 2] <- 6L
  expect_input_error(summary(whole), "row that is not there")
})

test_that("a row number that is out of range never reaches a consumer", {
  for (wrong in c(0L, 6L, NA)) {
    nn <- line_graph()
    nn$idx[2, 2] <- wrong
    for (convert in list(as_umap, as_rtsne, as_dbscan, as_sparse)) {
      expect_input_error(convert(nn), "row that is not there")
    }
    near <- knn_radius(1:5, 1)
    near$idx[[2]][[1]] <- wrong
    expect_input_error(as_dbscan(near), "row that is not there")
    expect_input_error(as_sparse(near), "row that is not there")
  }
  found <- line_search()
  found$idx <- found$idx + 5L
  expect_input_error(as_dbscan(found), "row that is not there")
})

test_that("what needs a graph does not suggest a search", {
  for (convert in list(as_umap, as_rtsne, snn_graph)) {
    expect_input_error(convert(line_graph()$idx), "a result of `knn_graph\\(\\)`, not")
  }
})

test_that("only whole last columns of a search may be NA", {
  for (row in 1:2) {
    found <- line_search()
    found$idx[row, 3] <- NA
    for (convert in list(as_dbscan, as_sparse, as.data.frame, summary)) {
      expect_input_error(convert(found), "row that is not there")
    }
  }
})

test_that("a graph that was given its own rows by hand is not given them twice", {
  nn <- line_graph(self = FALSE)
  nn[c("idx", "dist")] <- list(cbind(1:5, nn$idx), cbind(0, nn$dist))
  for (convert in list(as_umap, as_dbscan, snn_graph)) {
    expect_input_error(convert(nn), "as they were returned")
  }
})

test_that("what needs a graph refuses a search with as many queries as rows", {
  x <- named_rows()
  converters <- list(as_umap, as_rtsne, snn_graph)
  if (rlang::is_installed("igraph")) {
    converters <- c(converters, igraph::as.igraph)
    expect_input_error(igraph::as.igraph(knn_radius(x, 2, queries = x[300:1, ])), "not a search")
  }
  for_each_device(function(device) {
    for (nn in list(knn_search(x, x[300:1, ]), knn_search(x, x, filter = 1:3))) {
      for (convert in converters) expect_input_error(convert(nn), "not a search")
    }
  })
})
