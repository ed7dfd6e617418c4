dense_neighbours <- function(edges, dim, values = edges$distance) {
  dense <- matrix(0, dim[[1]], dim[[2]])
  dense[cbind(edges$from, edges$to)] <- values
  dense
}

test_that("each neighbour is an entry of a valid dgCMatrix, for every kind of result", {
  x <- named_rows(120)
  queries <- x[1:7, ] + 0.1
  results <- list(
    knn_graph(x, 5), knn_graph(x, 120), knn_graph(x, 1, self = FALSE), knn_search(x, queries, 4),
    knn_search(x, queries, 4, filter = c(3, 120)), knn_search(x, queries, 4, filter = integer()),
    knn_search(x, queries[0, ], 4), knn_radius(x, 2), knn_radius(x, 0),
    knn_radius(x, 2, queries = queries)
  )
  for (nn in results) {
    edges <- as.data.frame(nn)
    dim <- c(NROW(nn$idx), 120)
    for (values in c("distance", "adjacency")) {
      sparse <- as_sparse(nn, values)
      expect_s4_class(sparse, "dgCMatrix")
      expect_true(methods::validObject(sparse, test = TRUE))
      expect_length(sparse@x, nrow(edges))
      expect_identical(
        unname(as.matrix(sparse)),
        dense_neighbours(edges, dim, if (values == "distance") edges$distance else 1)
      )
    }
  }
  expect_identical(dimnames(as_sparse(results[[1]])), list(rownames(x), rownames(x)))
  expect_identical(dimnames(as_sparse(results[[4]])), list(rownames(queries), NULL))
  expect_identical(dimnames(as_sparse(results[[8]])), list(rownames(x), rownames(x)))
})

test_that("neighbours at distance 0 are stored, and the adjacency survives drop0()", {
  withr::local_seed(1)
  x <- gaussian_rows(400, 6)
  x[1:30, ] <- 0
  stored <- function(sparse) tabulate(sparse@i + 1, 400)
  for_each_route(function(method, route) {
    for (self in c(TRUE, FALSE)) {
      nn <- knn_graph(x, 10, self = self, method = method)
      expect_equal(stored(as_sparse(nn)), rep(10, 400), label = route)
      expect_equal(stored(Matrix::drop0(as_sparse(nn, "adjacency"))), rep(10, 400), label = route)
    }
  })
  expect_equal(stored(as_sparse(knn_radius(x, 0))), rep(c(29, 0), c(30, 370)))
})

test_that("more entries than a dgCMatrix holds are refused before any is read", {
  # R only describes a sequence, so this takes no memory.
  nn <- line_graph()
  nn$idx <- structure(seq_len(2^31), dim = c(2^25, 2^6))
  error <- expect_error(as_sparse(nn), "knn_trim", class = "warpknn_error_memory")
  expect_equal(numbers_in(error), c(2^31, 2^31 - 1))
})

test_that("bad arguments are errors", {
  expect_input_error(as_sparse(line_graph(), "weight"), "`values`")
  nn <- line_graph()
  for (wrong in c(0L, 6L)) {
    nn$idx[2, 2] <- wrong
    expect_input_error(sparse_matrix(nn, "distance"), "row that is not there")
  }
})
