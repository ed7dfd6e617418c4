# Radius searches of rows that are far closer to their neighbours than to the centre
# (src/core/verbs/separated_radius.h). Only the CPU divides these, since a GPU has its k-d tree.

# The matches that batches too small to divide the rows find.
undivided_radius <- function(x, radius, queries, ...) {
  batches <- split(seq_len(nrow(queries)), (seq_len(nrow(queries)) - 1) %/% 750)
  search <- function(rows) knn_radius(x, radius, queries = queries[rows, ], ...)
  found <- lapply(unname(batches), search)
  lapply(c(idx = "idx", dist = "dist"), function(part) do.call(c, lapply(found, `[[`, part)))
}

test_that("every close row finds its matches, on both sides of a part's border", {
  metrics <- c("euclidean", "cosine", "manhattan", "correlation")
  for (seed in tested_seeds(1:5)) {
    withr::local_seed(seed)
    kind <- names(close_row_makers)[[seed %% 5 + 1]]
    metric <- metrics[[seed %% 4 + 1]]
    x <- close_row_makers[[kind]](gaussian_rows(3000, sample(9:20, 1)))
    truth <- oracle(x, metric, sample(nrow(x), 20))
    radius <- 1.001 * stats::median(apply(truth$distances, 2, sort)[10, ])
    for_each_device(function(device) {
      label <- paste(device, "seed", seed, kind, metric)
      near <- knn_radius(x, radius, metric = metric)
      searched <- undivided_radius(x, radius, x, metric = metric)
      is_other <- Map(`!=`, searched$idx, seq_len(nrow(x)))
      expect_identical(near$idx, Map(`[`, searched$idx, is_other), label = label)
      # Under an angular metric, a GPU may round a query's unit row otherwise than the same row's.
      if (getOption("warpknn.device") == "cpu") {
        expect_identical(unlist(near$dist), unlist(searched$dist)[unlist(is_other)], label = label)
      }
      others <- replace(truth$distances, cbind(truth$rows, seq_along(truth$rows)), NA)
      expect_no_faults(radius_faults(near, others, truth$rows, slack = 1e-3), label)
    })
  }
})

test_that("so does a batch of queries, among plain data or an index that has been updated", {
  for (seed in tested_seeds(2:3)) {
    withr::local_seed(seed)
    # The rows along a uniform column are too few here to be close.
    kind <- setdiff(names(close_row_makers), "uniform")[[seed %% 4 + 1]]
    data <- hold_out(close_row_makers[[kind]](gaussian_rows(3000, sample(c(4, 12), 1))), 1000)
    # These lie at all stages of the way from one row to another, and so cross the shells.
    way <- 10^seq(-4, 0.3, length.out = 200)
    data$queries[1:200, ] <- (1 - way) * data$queries[1:200, ] + way * data$x[101:300, ]
    truth <- search_oracle(data$x, data$queries, rows = seq(20, 1000, by = 20))
    radius <- 1.001 * stats::median(apply(truth$distances, 2, sort)[10, ])
    removed <- apply(truth$distances, 2, which.min)[41:45]
    for_each_device(function(device) {
      near <- knn_radius(data$x, radius, queries = data$queries)
      index <- knn_remove(knn_index(data$x, degree = 4), unique(removed))
      indexed <- knn_radius(index, radius, queries = data$queries)
      # A batch this small has no IVF lists, so only the balls take time for clustering.
      is_divided <- "clustering" %in% intersect(names(near$info$phases), names(indexed$info$phases))
      faults <- c(
        radius_faults(near, truth$distances, truth$rows, slack = 1e-6),
        lacking(
          "a division" = near$info$device != "cpu" || is_divided,
          "the undivided rows" = identical(
            near$idx, undivided_radius(data$x, radius, data$queries)$idx
          ),
          "the index's live rows" = identical(indexed$idx, lapply(near$idx, setdiff, removed))
        )
      )
      expect_no_faults(faults, paste(device, "seed", seed, kind))
    })
  }
})

test_that("matches that are too many to hold twice are found undivided", {
  withr::local_seed(1)
  x <- cbind(rep(c(0, 1e6, 2e6), each = 600), gaussian_rows(1800, 10))
  for_each_device(function(device) {
    expect_identical(lengths(knn_radius(x, 100)$idx), rep(599L, 1800))
    expect_input_error(knn_radius(replace(x, cbind(1701, 7), NA), 1), "Row 1701, column 7")
    bad <- replace(x, cbind(1702, 7), NA)
    expect_input_error(knn_radius(x, 1, queries = bad), "Row 1702, column 7")
  })
})
