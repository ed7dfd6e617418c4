# Every search is compared with BiocNeighbors' own, so these tests hold for any version of it.
# scater takes seconds to load, so all the tests of Bioconductor are here.
skip_if_not_installed("BiocNeighbors")

x <- named_rows(201)
queries <- x[1:30, ] + 0.3
is_first_generation <- utils::packageVersion("BiocNeighbors") < "1.99"

bioc <- function(name) {
  getExportedValue("BiocNeighbors", name)
}

# BiocNeighbors does not promise an order within a distance.
by_row_number <- function(found) {
  if (!is.list(found) || is.null(found$index) || !is.list(found$index)) {
    return(found)
  }
  orders <- lapply(found$index, order)
  lapply(found, function(field) Map(`[`, field, orders))
}

expect_as_theirs <- function(verb, ..., distance = "Euclidean", method = "exact") {
  run <- function(param) {
    found <- bioc(verb)(..., BNPARAM = param)
    if (grepl("Neighbors", verb)) by_row_number(found) else found
  }
  testthat::expect_equal(
    run(WarpknnParam(distance, method = method)),
    run(BiocNeighbors::VptreeParam(distance = distance)),
    tolerance = 1e-7, label = paste(verb, "by", distance)
  )
}

# Calls a search on a prebuilt index, as the installed version wants it.
search_index <- function(verb, index, ...) {
  if (is_first_generation) bioc(verb)(BNINDEX = index, ...) else bioc(verb)(index, ...)
}

test_that("every search is BiocNeighbors' own, by its own meaning of each distance", {
  radii <- c(Euclidean = 2.5, Manhattan = 5, Cosine = 0.3)
  for_each_device(function(device) {
    for (distance in names(radii)) {
      expect_as_theirs("findKNN", x, k = 10, distance = distance)
      expect_as_theirs("queryKNN", x, queries, k = 10, distance = distance)
      expect_as_theirs("findNeighbors", x, radii[[distance]], distance = distance)
      expect_as_theirs("queryNeighbors", x, queries, radii[[distance]], distance = distance)
      expect_as_theirs("findMutualNN", x, queries, k1 = 5, distance = distance)
    }
  })
})

test_that("the arguments of every version are honoured", {
  for (subset in list(c(9, 2, 2, 30), c("cell7", "cell3"), 1:30 > 25, 4)) {
    expect_as_theirs("findKNN", x[1:30, ], k = 4, subset = subset)
    expect_as_theirs("queryKNN", x, queries, k = 1, subset = subset)
    expect_as_theirs("findNeighbors", x[1:30, ], 3, subset = subset)
    expect_as_theirs("queryNeighbors", x, queries, 3, subset = subset)
  }
  expect_as_theirs("findKNN", x, k = 4, subset = integer())
  expect_as_theirs("findKNN", x, k = 4, get.index = FALSE)
  expect_as_theirs("findKNN", t(x), k = 4, get.distance = FALSE, transposed = TRUE)
  searched <- if (is_first_generation) x else t(x)
  expect_as_theirs("queryKNN", searched, t(queries), k = 4, transposed = TRUE)
  expect_as_theirs("findNeighbors", x, seq(1, 3, length.out = 201), get.distance = FALSE)
  expect_as_theirs("findNeighbors", x, 3, get.index = FALSE, get.distance = FALSE)
  # Variables are matched by position, whatever their names.
  expect_as_theirs("queryKNN", x, queries[, 6:1], k = 4)
})

test_that("the arguments of the first generation are honoured", {
  skip_if_not(is_first_generation, "BiocNeighbors is 2.0 or later")
  expect_as_theirs("findKNN", x, k = 6, last = 2, warn.ties = FALSE)
  expect_as_theirs("queryKNN", x, queries, k = 6, last = 9)
  expect_as_theirs("findKNN", as.data.frame(x), k = 3)
  expect_as_theirs("findKNN", Matrix::Matrix(x, sparse = TRUE), k = 3, subset = 5:1)

  index <- BiocNeighbors::buildIndex(x, BNPARAM = WarpknnParam())
  expect_equal(dim(index), dim(x))
  expect_equal(rownames(index), rownames(x))
  expect_equal(bioc("bndata")(index)[, bioc("bnorder")(index)], t(x))
})

test_that("the arguments and searches of later generations are honoured", {
  skip_if(is_first_generation, "BiocNeighbors is before 2.0")
  expect_as_theirs("findKNN", x, k = 4, get.index = "transposed", get.distance = "normal")
  expect_as_theirs("findKNN", x, k = rep(0:2, 67))
  expect_as_theirs("findKNN", x, k = I(3), subset = 5)
  expect_as_theirs("findKNN", x, k = 0)
  expect_as_theirs("queryKNN", x, queries, k = 1:30, num.threads = 2)
  expect_as_theirs("findDistance", x, k = 5, distance = "Cosine")
  expect_as_theirs("findDistance", x, k = 0:2, subset = 7:9)
  expect_as_theirs("queryDistance", x, queries, k = 1:30)
})

test_that("a prebuilt index gives the same answers by every method", {
  for (method in list("auto", "nndescent", cagra(itopk = 256))) {
    index <- BiocNeighbors::buildIndex(x, BNPARAM = WarpknnParam(method = method))
    expect_s4_class(index, "BiocNeighborIndex")
    expect_equal(search_index("findKNN", index, k = 3), BiocNeighbors::findKNN(x, 3))
    expect_equal(
      search_index("queryKNN", index, query = queries, k = 3),
      BiocNeighbors::queryKNN(x, queries, 3)
    )
    expect_equal(
      by_row_number(search_index("findNeighbors", index, threshold = 2, subset = 3:1)),
      by_row_number(BiocNeighbors::findNeighbors(x, 2, subset = 3:1))
    )
  }
})

test_that("a subset leaves each row out by number, among copies too", {
  copies <- rbind(matrix(0, 6, 6), x)
  found <- BiocNeighbors::findKNN(copies, 3, subset = c(2, 6), BNPARAM = WarpknnParam())
  expect_equal(found$index, rbind(c(1, 3, 4), 1:3))
})

test_that("a distance that a search returned is within itself as a threshold", {
  for (distance in c("Euclidean", "Cosine")) {
    param <- WarpknnParam(distance, method = "exact")
    reach <- BiocNeighbors::queryKNN(x, queries, 5, BNPARAM = param)$distance[, 5]
    within <- function(i) {
      query <- queries[i, , drop = FALSE]
      lengths(BiocNeighbors::queryNeighbors(x, query, reach[[i]], BNPARAM = param)$index)
    }
    expect_equal(vapply(1:30, within, integer(1)), rep(5, 30))
  }
})

test_that("too large a k is capped with a warning, and bad arguments are errors", {
  find <- function(...) BiocNeighbors::findKNN(x[1:5, ], ..., BNPARAM = WarpknnParam())
  expect_warning(found <- find(k = 9), "capped at 4")
  expect_equal(found, find(k = 4))
  expect_input_error(find(k = -1), "`k`")
  expect_input_error(find(k = 1:2), "`k`")
  expect_input_error(find(k = 1, subset = 6), "`subset`")
  expect_input_error(find(k = 1, get.index = "no"), "`get.index`")
  expect_input_error(BiocNeighbors::findNeighbors(x, 1:2, BNPARAM = WarpknnParam()), "`threshold`")
  expect_input_error(WarpknnParam("cosine"), "`distance`")
  expect_input_error(WarpknnParam(method = "annoy"), "`method`")
  expect_input_error(WarpknnParam(method = "cagra", recall = 1), "recall")
  expect_input_error(WarpknnParam(device = "gpu"), "`device`")
  expect_error(
    BiocNeighbors::findKNN(x, 1, BNPARAM = WarpknnParam(device = "cuda:99")),
    class = "warpknn_error_device"
  )
})

test_that("a mistyped argument or a NULL query does not become another search", {
  param <- WarpknnParam()
  expect_input_error(BiocNeighbors::queryKNN(x, NULL, 3, BNPARAM = param), "`query`")
  expect_input_error(BiocNeighbors::findNeighbors(x, 1, get.index = "no", BNPARAM = param), "index")
  skip_if_not(is_first_generation, "BiocNeighbors is 2.0 or later")
  find <- function(...) BiocNeighbors::findKNN(x, 3, ..., BNPARAM = param)
  expect_input_error(find(sub = 1:3), "`sub`")
  expect_input_error(find(trans = TRUE), "`trans`")
  expect_input_error(find(distance = "Cosine"), "`distance`")
  expect_input_error(find(last = "a"), "`last`")
  expect_input_error(BiocNeighbors::buildIndex(x, distance = "Cosine", BNPARAM = param), "distance")
})

test_that("errors about the data name BiocNeighbors' arguments", {
  bad <- replace(x, 3, NA)
  for (param in list(WarpknnParam(), WarpknnParam(method = "cagra"))) {
    cnd <- expect_input_error(BiocNeighbors::findKNN(bad, 3, BNPARAM = param), "`data` is `X`")
    expect_null(cnd$call)
  }
  for (verb in c("queryKNN", "queryNeighbors")) {
    search <- function(...) bioc(verb)(x, ..., 3, BNPARAM = WarpknnParam())
    expect_input_error(search(x[, 1:2]), "`queries` is `query`")
    expect_input_error(search(bad, subset = 3:4), "the `subset` of `query`")
  }
})

test_that("threads come from BiocNeighbors' arguments, or else from the option", {
  withr::local_options(warpknn.threads = NULL)
  expect_equal(bioc_threads(), 1)
  expect_equal(bioc_threads(num.threads = 3), 3)
  withr::local_options(warpknn.threads = 5)
  expect_equal(bioc_threads(num.threads = 1), 5)
  skip_if_not_installed("BiocParallel")
  expect_equal(bioc_threads(BPPARAM = BiocParallel::SnowParam(2)), 2)
})

test_that("an index works in a process that has not loaded warpknn, as a worker has not", {
  skip_if_not_installed("callr")
  index <- BiocNeighbors::buildIndex(x, BNPARAM = WarpknnParam())
  found <- callr::r(args = list(index, is_first_generation), function(index, first) {
    if (first) BiocNeighbors::findKNN(BNINDEX = index, k = 3) else BiocNeighbors::findKNN(index, 3)
  })
  expect_equal(found, BiocNeighbors::findKNN(x, 3))
})

test_that("saveIndex() and loadIndex() keep an index", {
  skip_if_not("saveIndex" %in% getNamespaceExports("BiocNeighbors"), "no saveIndex()")
  folder <- withr::local_tempdir()
  bioc("saveIndex")(BiocNeighbors::buildIndex(x, BNPARAM = WarpknnParam()), folder)
  expect_equal(BiocNeighbors::findKNN(bioc("loadIndex")(folder), 3), BiocNeighbors::findKNN(x, 3))
})

test_that("snn_graph() and WarpknnParam() each give bluster's graphs", {
  skip_if_not_installed("bluster")
  weights <- function(graph) igraph::as_adjacency_matrix(graph, attr = "weight")
  for (type in c("rank", "number", "jaccard")) {
    expected <- weights(bluster::makeSNNGraph(x, k = 10, type = type))
    found <- bluster::makeSNNGraph(x, k = 10, type = type, BNPARAM = WarpknnParam())
    expect_equal(weights(found), expected)
    with_and_without_self(unname(x), 10, function(nn) {
      expect_equal(snn_graph(nn, weight = type, prune = 0, loops = FALSE), expected)
    })
  }
})

test_that("bluster's searches within a distance give its own results", {
  skip_if_not_installed("bluster")
  dbscan <- function(...) bluster::clusterRows(x, bluster::DbscanParam(eps = 2, ...))
  expect_gt(nlevels(dbscan()), 1)
  expect_equal(dbscan(BNPARAM = WarpknnParam()), dbscan())
  # An even number of rows keeps the median distance, which is the threshold, off any one pair's.
  purity <- function(...) bluster::neighborPurity(x[-1, ], rep(1:4, 50), k = 10, ...)
  expect_equal(purity(BNPARAM = WarpknnParam()), purity())
})

test_that("scater's UMAP is the one from its own search", {
  skip_if_not_installed("scater")
  cells <- SingleCellExperiment::SingleCellExperiment(list(t(x)), reducedDims = list(PCA = x))
  layout <- function(...) {
    withr::local_seed(1)
    umap <- scater::runUMAP(
      cells,
      dimred = "PCA", external_neighbors = TRUE, n_epochs = 11, init = "random", ...
    )
    SingleCellExperiment::reducedDim(umap, "UMAP")
  }
  # Unlike the default search, this one draws no random numbers.
  expected <- layout(BNPARAM = BiocNeighbors::ExhaustiveParam())
  expect_equal(layout(BNPARAM = WarpknnParam()), expected, tolerance = 1e-4)
})
