skip_if_not_installed("igraph")

test_that("each mode gives the graph that igraph makes of a brute-force adjacency matrix", {
  x <- named_rows(150)
  distances <- as.matrix(stats::dist(x))
  ranks <- t(apply(distances, 1, rank))
  expect_graphs <- function(nn, listed) {
    modes <- c(directed = "directed", union = "max", mutual = "min")
    for (mode in names(modes)) {
      ours <- igraph::as.igraph(nn, mode)
      theirs <- igraph::graph_from_adjacency_matrix(listed + 0, modes[[mode]], diag = FALSE)
      expect_equal(igraph::is_directed(ours), mode == "directed")
      expect_equal(igraph::as_adjacency_matrix(ours), igraph::as_adjacency_matrix(theirs))
      expect_equal(igraph::edge_attr(ours), list(distance = distances[igraph::as_edgelist(ours)]))
    }
  }
  with_and_without_self(x, 5, function(nn) expect_graphs(nn, ranks <= 6))
  expect_graphs(knn_radius(x, 2), distances <= 2)
})

test_that("copies keep their edges, and rows without any their vertices", {
  graph <- igraph::as.igraph(knn_graph(c(0, 0, 5), 2), mode = "mutual")
  expect_equal(igraph::vcount(graph), 3)
  expect_equal(igraph::as_edgelist(graph), cbind(1, 2))
  expect_equal(igraph::edge_attr(graph, "distance"), 0)
  expect_false(igraph::is_named(graph))

  for (mode in c("directed", "union")) {
    empty <- igraph::as.igraph(line_graph(k = 1), mode)
    expect_equal(c(igraph::vcount(empty), igraph::ecount(empty)), c(5, 0))
  }
})

test_that("a pair is joined once wherever its rows lie among the bands", {
  withr::local_seed(1)
  rows <- 2 * band_rows + 10
  places <- sample(rows)
  path <- knn_graph(places, 3, method = "exact")
  edges <- igraph::as_edgelist(igraph::as.igraph(path, mode = "mutual"))
  expect_equal(nrow(edges), rows - 1)
  expect_setequal(places[edges[, 1]] + places[edges[, 2]], 2 * seq_len(rows - 1) + 1)
  expect_equal(igraph::ecount(igraph::as.igraph(path, mode = "union")), rows + 1)
})

test_that("bad arguments are errors", {
  expect_input_error(igraph::as.igraph(line_search()), "not a search")
  expect_input_error(igraph::as.igraph(line_graph(), "max"), "`mode`")
  expect_input_error(igraph::as.igraph(line_graph(), weighted = TRUE), "weighted")
})
