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
      # A refusal costs a garbage collection, and the CPU refuses any cap below the result's size.
      caps <- 1e6 * 1.2^(if (startsWith(device, "cpu")) 13:40 else 0:40)
      least <- Find(function(cap) !is.null(graph_under(cap, "exact")), caps)
      # A GPU's scratch memory dwarfs the lists at this size.
      if (startsWith(device, "cpu")) expect_null(graph_under(least, "nndescent"))
      expect_same_graph(graph_under(least, "auto"), knn_graph(x, 300, method = "exact"), device)
    })
  }
})
