skip_if_not_installed("future")

# Stands in for a steering sample that misleads.
local_probing_losses <- function(losses, frame = parent.frame()) {
  usual <- probing_losses
  utils::assignInNamespace("probing_losses", losses, "warpknn")
  withr::defer(utils::assignInNamespace("probing_losses", usual, "warpknn"), envir = frame)
}

test_that("a failed audit sends rows to more cells, and in the end to exact search", {
  x <- withr::with_seed(1, flat_rows(800, 8))
  exact <- knn_graph(x, 30, method = "exact")
  graph <- function() knn_graph(knn_shards(list(x)), 30, method = "nndescent")
  for_each_device(function(device) {
    local_probing_losses(c(50, 0.5))
    nn <- graph()
    expect_no_faults(c(graph_faults(nn, oracle(x), 30), recall_faults(nn, exact)), device)
    expect_lt(nn$info$recall, 1)

    local_probing_losses(50)
    nn <- graph()
    expect_same_graph(nn, exact)
    expect_identical(nn$info$exact_rows, 800L)
  })
})
