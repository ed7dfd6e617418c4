test_that("on the CPU too, every method lists a neighbour once across blocks", {
  skip_without_cpu()
  withr::local_seed(1)
  withr::local_options(warpknn.device = "cpu")
  # The host holds the lists, so exact search is only streamed where the rows outweigh them.
  x <- flat_rows(2500, 300, rank = 24)
  truth <- oracle(x)
  exact <- knn_graph(x, 64, method = "exact")
  for (name in names(graph_methods())) {
    nn <- under_cap(8e6, knn_graph(x, 64, method = graph_methods()[[name]]))
    expect_true(nn$info$streamed)
    expect_no_faults(c(graph_faults(nn, truth, 64), recall_faults(nn, exact)), name)
  }
})
