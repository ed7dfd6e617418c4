test_that("auto finishes any graph that exact search has the memory for", {
  withr::local_seed(1)
  for (d in c(3, 12)) {
    x <- gaussian_rows(3000, d)
    for_each_device(function(device) {
      graph_under <- function(cap, method) {
        tryCatch(
          under_cap(cap, knn_graph(x, 300, method = method)),
          warpknn_error_memory = function(cnd) NULL
        )
      }
      least <- if (startsWith(device, "cpu")) {
        # Each refusal costs a garbage collection, so this goes straight to what one asks for.
        max(numbers_in(rlang::catch_cnd(under_cap(1e6, knn_graph(x, 300, method = "exact")))))
      } else {
        Find(function(cap) !is.null(graph_under(cap, "exact")), 1e6 * 1.2^(0:40))
      }
      # A GPU's scratch memory dwarfs the lists at this size.
      if (startsWith(device, "cpu")) expect_null(graph_under(least, "nndescent"))
      expect_same_graph(graph_under(least, "auto"), knn_graph(x, 300, method = "exact"), device)
    })
  }
})
