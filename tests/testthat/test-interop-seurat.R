# Seurat takes seconds to load, so all its tests are here.
skip_if_not_installed("Seurat")

pcs <- named_rows(d = 12)
cells <- withr::with_seed(1, {
  counts <- matrix(stats::rpois(30 * 300, 3), 30, dimnames = list(paste0("g", 1:30), rownames(pcs)))
  object <- SeuratObject::CreateSeuratObject(SeuratObject::as.sparse(counts))
  object[["pca"]] <- SeuratObject::CreateDimReducObject(pcs, key = "PC_", assay = "RNA")
  Seurat::NormalizeData(object, verbose = FALSE)
})

ours <- function(..., object = cells) {
  find_neighbors(object, ..., method = "exact", verbose = FALSE)
}

# RANN's search is exact.
theirs <- function(...) {
  suppressMessages(Seurat::FindNeighbors(cells, ..., nn.method = "rann", verbose = FALSE))
}

expect_same_neighbor <- function(x, y) {
  testthat::expect_equal(SeuratObject::Indices(x), SeuratObject::Indices(y))
  testthat::expect_equal(SeuratObject::Distances(x), SeuratObject::Distances(y))
}

test_that("the graphs, the Neighbor and the clusters are those of Seurat's exact search", {
  expected <- theirs()
  neighbor <- theirs(return.neighbor = TRUE)[["RNA.nn"]]
  cluster <- function(object) SeuratObject::Idents(Seurat::FindClusters(object, verbose = FALSE))
  clusters <- cluster(expected)
  expect_gt(nlevels(clusters), 1)
  for_each_device(function(device) {
    found <- ours()
    expect_equal(found@graphs, expected@graphs)
    expect_same_neighbor(found[["RNA.nn"]], neighbor)
    expect_equal(cluster(found), clusters)
    for (part in c(found, found@graphs, found@neighbors, found@commands)) {
      expect_true(methods::validObject(part, test = TRUE))
    }
  })
})

test_that("Seurat's arguments mean what they do there", {
  settings <- list(
    list(dims = c(2, 5, 12), k.param = 7, prune.SNN = 0),
    list(dims = 1:12, k.param = 8, prune.SNN = 1 / 3, graph.name = c("a", "b")),
    list(l2.norm = TRUE, graph.name = "only")
  )
  for (arguments in settings) {
    expect_equal(do.call(ours, arguments)@graphs, do.call(theirs, arguments)@graphs)
  }
  expect_equal(ours(compute.SNN = FALSE)@graphs, theirs()@graphs["RNA_nn"])

  # Seurat 5 fails to search the features of its own assays, so it is given their values.
  features <- paste0("g", 3:22)
  values <- t(as.matrix(SeuratObject::GetAssayData(cells[["RNA"]], "data")[features, ]))
  graphs <- Seurat::FindNeighbors(values, nn.method = "rann", l2.norm = TRUE, verbose = FALSE)
  found <- ours(dims = NULL, features = features, l2.norm = TRUE)
  expect_equal(as.matrix(found[["RNA_snn"]]), as.matrix(graphs$snn))

  # Cosine ranks as Euclidean distance does between unit vectors, which RANN can search.
  expect_equal(ours(annoy.metric = "cosine")@graphs, theirs(l2.norm = TRUE)@graphs)

  nearest <- t(apply(as.matrix(stats::dist(pcs[, 1:10], "manhattan")), 1, order))[, 1:20]
  expect_equal(SeuratObject::Indices(ours(annoy.metric = "manhattan")[["RNA.nn"]]), nearest)
})

test_that("what is stored is named after `graph.name`, and replaces an earlier search", {
  stored <- function(object) c(names(object@graphs), names(object@neighbors))
  expect_equal(stored(ours(graph.name = c("x_nn", "x_snn"))), c("x_nn", "x_snn", "x.nn"))
  expect_equal(stored(ours(return.neighbor = TRUE)), "RNA.nn")
  expect_equal(stored(ours(return.neighbor = TRUE, graph.name = "near")), "near")

  again <- ours(object = ours(), k.param = 5)
  expect_equal(stored(again), c("RNA_nn", "RNA_snn", "RNA.nn"))
  expect_equal(dim(again[["RNA.nn"]]), c(300, 5))
  expect_equal(SeuratObject::Command(again, "find_neighbors.RNA.pca", "k.param"), 5)
  expect_message(find_neighbors(cells), "Recall: .*Stored: RNA_nn, RNA_snn, RNA.nn")
})

test_that("RunUMAP() lays out the Neighbor as it does Seurat's own", {
  withr::local_options(Seurat.warn.umap.uwot = FALSE)
  layout <- function(object) {
    umap <- Seurat::RunUMAP(object, nn.name = "RNA.nn", n.epochs = 11, verbose = FALSE)
    SeuratObject::Embeddings(umap, "umap")
  }
  expect_equal(layout(ours()), layout(theirs(return.neighbor = TRUE)), tolerance = 1e-4)
})

test_that("as.Neighbor() and as.Graph() add the cell itself where Seurat has it", {
  expected <- theirs(dims = 1:12)
  neighbor <- theirs(dims = 1:12, return.neighbor = TRUE)[["RNA.nn"]]
  with_and_without_self(pcs, 19, function(nn) {
    expect_same_neighbor(SeuratObject::as.Neighbor(nn), neighbor)
    expect_equal(SeuratObject::as.Graph(nn, assay = "RNA"), expected[["RNA_nn"]])
    snn <- SeuratObject::as.Graph(snn_graph(nn))
    SeuratObject::DefaultAssay(snn) <- "RNA"
    expect_equal(snn, expected[["RNA_snn"]])
  })

  queries <- pcs[5:1, ] + 0.1
  expect_same_neighbor(
    SeuratObject::as.Neighbor(knn_search(pcs, queries, 20)),
    Seurat::FindNeighbors(
      pcs,
      query = queries, nn.method = "rann", return.neighbor = TRUE, verbose = FALSE
    )
  )
})

test_that("cells need names of their own", {
  for (convert in list(SeuratObject::as.Neighbor, SeuratObject::as.Graph)) {
    expect_input_error(convert(knn_graph(1:5, 2)), "no names")
    expect_input_error(convert(line_graph(c(a = 1, b = 2, a = 3))), "Row 3")
    expect_input_error(convert(line_graph(c(a = 1, 2, c = 3))), "Row 2")
    expect_input_error(convert(line_graph(), weighted = TRUE), "weighted")
  }
  expect_input_error(SeuratObject::as.Graph(line_search()), "not a search")
  expect_input_error(SeuratObject::as.Graph(line_graph(), assay = ""), "`assay`")
  products <- knn_search(pcs, pcs, metric = "inner_product")
  expect_input_error(SeuratObject::as.Neighbor(products), "inner products")
})

test_that("errors name Seurat's arguments, and the user's call", {
  expect_snapshot(error = TRUE, {
    find_neighbors(pcs)
    find_neighbors(cells, reduction = "harmony")
    find_neighbors(cells, dims = 1:30)
    find_neighbors(cells, dims = NULL)
    find_neighbors(cells, dims = NULL, features = c("g1", "CD4"))
    find_neighbors(cells, k.param = 301)
    find_neighbors(cells, prune.SNN = 2)
    find_neighbors(cells, graph.name = c("pca", "snn"))
    find_neighbors(cells, graph.name = c("a", "a"))
    find_neighbors(cells, graph.name = NA)
    find_neighbors(cells, n.trees = 50)
    find_neighbors(cells, recall = 2)
    find_neighbors(cells, k = 10)
    find_neighbors(cells, metric = "cosine", annoy.metric = "euclidean")
  })
  expect_input_error(ours(annoy.metric = "angular"), "`metric` is `annoy.metric`")

  damaged <- cells
  damaged@reductions$pca@cell.embeddings[3, 8] <- NA
  expect_input_error(ours(object = damaged, dims = 5:10), '`data` is reduction "pca"')
  local_host_memory(100)
  expect_error(ours(), "`prune` is `prune.SNN`", class = "warpknn_error_memory")
})

test_that("a name that has to be changed is warned about, as in Seurat", {
  expect_warning(found <- ours(graph.name = c("my-1", "my-2")), "my.2")
  expect_named(found@graphs, c("my.1", "my.2"))
})
