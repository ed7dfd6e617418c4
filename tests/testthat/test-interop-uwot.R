skip_if_not_installed("uwot")

# The call that the help recommends.
run_uwot <- function(x, nn, ...) {
  uwot::umap(x, nn_method = nn, init = "pca", init_sdev = 10, n_threads = 1, ...)
}

test_that("the documented start keeps the arrangement of a disconnected graph", {
  withr::local_seed(1)
  group <- rep(1:12, each = 25)
  centres <- as.matrix(expand.grid(1:4, 1:3)) %*% diag(1, 2, 5)
  x <- 3000 * centres[group, ] + 100 * gaussian_rows(300, 5)
  for_each_device(function(device) {
    nn <- knn_graph(x, 15)
    expect_true(all(group[nn$idx] == group))
    expect_gt(cor(dist(rowsum(run_uwot(x, nn), group)), dist(centres)), 0.7)
  })
})

test_that("every example that calls uwot::umap() gives it that start", {
  root <- test_path("..", "..")
  skip_if_not(file.exists(file.path(root, "README.md")), "the sources are not here")
  pages <- c("README.md", "pkgdown/index.md", "tools/demo.R", "vignettes/*.Rmd", "man/*.Rd")
  text <- vapply(Sys.glob(file.path(root, pages)), readChar, character(1), nchars = 1e6)
  call <- "uwot::umap(\\((?:[^()]|(?1))*\\))"
  calls <- grep("nn_method = \\w", unlist(regmatches(text, gregexpr(call, text, perl = TRUE))),
    value = TRUE
  )
  expect_gte(length(calls), 2)
  expect_match(calls, 'init = "pca", init_sdev = 10', fixed = TRUE)
})

test_that("uwot is refused the neighbours that it would lay out wrongly", {
  x <- named_rows()
  for_each_device(function(device) {
    others <- knn_graph(x, 14, self = FALSE)
    expect_input_error(run_uwot(x, others), "knn_trim\\(nn, 15, self = TRUE\\)")
    expect_input_error(uwot::tumap(NULL, nn_method = reloaded(others)), "first neighbour")
    expect_input_error(run_uwot(x, knn_trim(knn_graph(x), 9, self = FALSE)), "first neighbour")
    products <- knn_graph(x, 14, metric = "inner_product", self = FALSE)
    expect_input_error(run_uwot(x, products), "inner products")
    expect_input_error(run_uwot(x, knn_search(x, x[300:1, ], 15)), "not a search")
  })
})

test_that("a search of the data for its own rows is a graph, and a model places only distances", {
  x <- named_rows()[c(1:200, 1:100), ]
  model <- run_uwot(x, knn_search(x, x, 15), n_epochs = 2, ret_model = TRUE)
  for_each_device(function(device) {
    place <- function(...) {
      uwot::umap_transform(NULL, model, nn_method = knn_search(x, x[9:1, ], 15, ...), n_threads = 1)
    }
    expect_equal(dim(place()), c(9, 2))
    expect_input_error(place(metric = "inner_product"), "inner products")
    expect_input_error(place(filter = 1:5), "filter")
  })
})

test_that("the fields of a result are read as those of any list", {
  nn <- line_graph(self = FALSE)
  expect_null(nn$type)
  expect_identical(nn$dis, nn[["dist"]])
})
