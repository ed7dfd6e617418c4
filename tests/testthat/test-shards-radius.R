test_that("a radius search visits only near lists, and finds what that of the whole does", {
  withr::local_seed(1)
  local_constant("least_ivf_rows", 500)
  used_lists <- FALSE
  usual <- visit_specs
  local_constant("visit_specs", function(...) {
    used_lists <<- TRUE
    usual(...)
  })
  plane <- matrix(sample(60, 3000, TRUE), 1500)
  cases <- list(
    list(x = plane, radius = 2, metric = "euclidean"),
    list(x = cbind(3 * plane[, 1] + 100, 3 * plane[, 2] - 90), radius = 5e5, metric = "haversine"),
    # One list is cut into slices, and some rows have no neighbour.
    list(x = rbind(plane %% 12, 1e4 * gaussian_rows(300, 2)), radius = 1, metric = "manhattan"),
    list(x = plane[1:600, ], radius = 40, metric = "euclidean", is_wide = TRUE)
  )
  for_each_worker_device(function(device) {
    for (case in cases) {
      for (queries in list(NULL, case$x[seq_len(0.6 * nrow(case$x)), ])) {
        search <- function(x) knn_radius(x, case$radius, queries = queries, metric = case$metric)
        used_lists <<- FALSE
        near <- search(knn_shards(cut_rows(case$x, 1:3)))
        expect_identical(neighbours_of(near), neighbours_of(search(case$x)))
        expect_identical(used_lists, is.null(case$is_wide))
      }
    }
  })
})
