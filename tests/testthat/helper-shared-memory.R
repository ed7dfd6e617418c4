one_round <- function() {
  nn_descent(degree = 10, intermediate_degree = 20, max_iterations = 1)
}

# Searches `wide_rows()` on the GPU under each cap on shared memory in turn. The process is new, so
# the launcher's records hold nothing from other tests. Returns a list of `nn` and `records` for
# each cap and method.
search_under_caps <- function(shape, fits_float, caps, methods) {
  skip_without_hooks()
  search <- function(make_data, shape, fits_float, caps, methods) {
    x <- make_data(shape[[1]], shape[[2]], fits_float)
    runs <- list()
    for (cap in caps) {
      options(warpknn.test.shared_memory = if (is.finite(cap)) cap)
      for (method in methods) {
        nn <- knn_graph(x, k = 10, method = method, device = "cuda")
        runs <- c(runs, list(list(cap = cap, nn = nn, records = launch_records())))
      }
    }
    runs
  }
  in_new_process(search, wide_rows, shape, fits_float, caps, methods)
}

expect_solved_under_caps <- function(shape, fits_float) {
  withr::local_preserve_seed()
  truth <- oracle(wide_rows(shape[[1]], shape[[2]], fits_float))
  # Ascending, because a record outlasts the search that made it.
  caps <- c(49152, 65536, 101376)
  runs <- search_under_caps(shape, fits_float, caps, list("exact", one_round()))
  for (run in runs) {
    label <- sprintf("%s with %d columns under %d bytes", run$nn$info$method, shape[[2]], run$cap)
    faults <- c(graph_faults(run$nn, truth, k = 10), recall_faults(run$nn, runs[[1]]$nn, 0))
    expect_no_faults(faults, label)
    testthat::expect_true("l2_norm" %in% run$records$kernel)
    testthat::expect_lte(max(run$records$launched), run$cap, label = label)
  }
}
