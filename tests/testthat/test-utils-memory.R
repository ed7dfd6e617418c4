test_that("the bytes that a refusal on the CPU asks for are enough", {
  skip_without_cpu()
  withr::local_seed(1)
  x <- gaussian_rows(3000, 8)
  nn <- knn_graph(x, 64, device = "cpu")
  calls <- list(
    function() knn_graph(x, 64, method = "nndescent", device = "cpu"),
    function() knn_search(x, x, 64, device = "cpu"),
    function() knn_radius(x, 0.1, device = "cpu"),
    function() snn_graph(nn, device = "cpu")
  )
  for (call in calls) {
    under <- function(cap) withr::with_options(list(warpknn.cpu_memory = cap), call())
    refusal <- expect_error(under(5e5), class = "warpknn_error_memory")
    expect_no_error(under(max(numbers_in(refusal))))
  }
})
