skip_if_not_installed("future")

test_that("an exact graph of uneven shards is that of one process, ties and self included", {
  withr::local_seed(1)
  x <- matrix(sample(0:2, 300 * 3, replace = TRUE), 300)
  rownames(x) <- paste0("r", 1:300)
  shards <- knn_shards(cut_rows(x, c(1, 0, 200, 9, 90)))
  for_each_worker_device(function(device) {
    for (case in list(list(20, TRUE), list(20, FALSE), list(1, TRUE), list(300, TRUE))) {
      graph <- function(data) knn_graph(data, case[[1]], self = case[[2]], method = "exact")
      expect_same_graph(graph(shards), graph(x))
    }
    nn <- knn_graph(shards)
    expect_identical(nn$info[c("method", "device")], list(method = "exact", device = device))
    expect_length(setdiff(names(knn_graph(x)$info), names(nn$info)), 0)
  })
})

test_that("every metric, container and orientation gives the exact graph", {
  withr::local_seed(2)
  x <- as_floats(gaussian_rows(200, 6))
  colnames(x) <- letters[1:6]
  parts <- cut_rows(x, c(1, 1, 3, 2, 1))
  mixed <- knn_shards(list(
    write_vectors(parts[[1]], withr::local_tempfile(fileext = ".fvecs")), parts[[2]],
    Matrix::Matrix(parts[[3]], sparse = TRUE), Matrix::Matrix(parts[[4]], sparse = TRUE),
    as.data.frame(parts[[5]][, 6:1])
  ))
  turned <- lapply(parts, t)
  turned[[3]] <- Matrix::Matrix(turned[[3]], sparse = TRUE)
  for_each_worker_device(function(device) {
    for (metric in setdiff(metric_names, "haversine")) {
      nn <- knn_graph(mixed, 7, metric = metric, self = FALSE)
      whole <- knn_graph(x, 7, metric = metric, self = FALSE, method = "exact")
      expect_equal(nn[c("idx", "dist")], whole[c("idx", "dist")], tolerance = 1e-12)
    }
    expect_same_graph(knn_graph(knn_shards(turned), transposed = TRUE), knn_graph(x))
  })
})

test_that("the route by cells is valid and honest on awkward data", {
  withr::local_seed(3)
  copies <- rbind(flat_rows(300, 5), matrix(1:5, 900, 5, byrow = TRUE))
  cases <- list(
    list(x = flat_rows(1500, 8), k = 10, metric = "cosine"),
    list(x = copies, k = 10, metric = "euclidean"),
    list(x = clustered_rows(200, 4, 12, spread = 50), k = 60, metric = "euclidean"),
    list(x = gaussian_rows(3, 4), k = 2, metric = "correlation")
  )
  for_each_worker_device(function(device) {
    for (case in cases) {
      graph <- function(data, method) knn_graph(data, case$k, metric = case$metric, method = method)
      nn <- graph(knn_shards(cut_rows(case$x, c(1, 2))), "nndescent")
      faults <- c(
        graph_faults(nn, oracle(case$x, case$metric), case$k),
        recall_faults(nn, graph(case$x, "exact")), route_faults(nn, "nndescent")
      )
      expect_no_faults(faults, paste(nrow(case$x), "rows on", device))
    }
  })
})

test_that("a cell that has most of the rows is solved and visited in slices", {
  x <- withr::with_seed(8, rbind(gaussian_rows(200, 3), matrix(0, 600, 3)))
  seen <- rlang::env(most = 0)
  # A sample's task has every query, and targets that are no slices.
  record <- rlang::expr(if (is.null(args$targets[[1]]$offset)) {
    assign("most", max(length(args$rows), (!!seen)$most), !!seen)
  })
  namespace <- asNamespace("warpknn")
  tasks <- c("slice_graph_task", "search_task")
  suppressMessages(trace(tasks, record, print = FALSE, where = namespace))
  withr::defer(suppressMessages(untrace(tasks, where = namespace)))
  knn_graph(knn_shards(list(x)), 3, method = "nndescent", recall = 0.9, device = "cpu")
  expect_gt(seen$most, 0)
  expect_lte(seen$most, nrow(x) / 4)
})

test_that("fixed numbers are kept, and their recall is reported", {
  x <- withr::with_seed(4, gaussian_rows(3000, 12))
  weak <- nn_descent(intermediate_degree = 10, max_iterations = 1, start = "random")
  for_each_worker_device(function(device) {
    expect_warning(
      nn <- knn_graph(knn_shards(list(x)), 10, method = weak, recall = 0.99),
      class = "warpknn_warning_recall"
    )
    expect_lt(abs(nn$info$recall - true_recall(nn, knn_graph(x, 10, method = "exact"))), 0.02)
  })
})

test_that("searches and radii take shards as data and as queries", {
  withr::local_seed(5)
  x <- matrix(sample(0:3, 260 * 4, replace = TRUE), 260, dimnames = list(NULL, letters[1:4]))
  queries <- x[1:60, 4:1]
  rownames(queries) <- paste0("q", 1:60)
  shards <- knn_shards(cut_rows(x, c(5, 1, 2)))
  asking <- knn_shards(cut_rows(queries, c(1, 2)))
  lists <- function(near) near[c("idx", "dist")]
  for_each_worker_device(function(device) {
    whole <- knn_search(x, queries, 40)
    expect_same_graph(knn_search(shards, queries, 40), whole)
    expect_same_graph(knn_search(x, asking, 40), whole)
    expect_same_graph(knn_search(knn_index(x), asking, 40, method = "exact"), whole)
    few <- c(3, 200, 259)
    expect_same_graph(knn_search(shards, 1:4, filter = few), knn_search(x, 1:4, filter = few))
    expect_identical(dim(knn_search(shards, queries[0, ])$idx), c(0L, 10L))

    expect_identical(lists(knn_radius(shards, 1)), lists(knn_radius(x, 1)))
    expect_identical(
      lists(knn_radius(shards, 1, queries = asking)), lists(knn_radius(x, 1, queries = queries))
    )
  })
  local_host_memory(1e5)
  expect_error(knn_radius(shards, Inf), "too many", class = "warpknn_error_memory")
})

test_that("errors name the first bad row of the whole, and its shard", {
  x <- withr::with_seed(6, gaussian_rows(400, 3))
  bad <- x
  bad[c(150, 390), 2] <- NA
  shards <- knn_shards(cut_rows(bad, c(1, 3)))
  expected <- "Row 150, column 2 is NA.*Row 150 is row 50 of `[a-z]+\\[\\[2\\]\\]`"
  expect_input_error(knn_graph(shards), expected)
  expect_input_error(knn_graph(shards, k = 1), expected)
  expect_input_error(knn_graph(shards, method = "nndescent"), expected)
  expect_input_error(knn_index(shards), expected)
  expect_input_error(knn_radius(shards, 1), expected)
  expect_input_error(knn_search(x, shards), paste0("`queries`.*", expected))
  expect_input_error(knn_search(knn_shards(list(x)), bad), "`queries`.*Row 150, column 2")
  bad[c(150, 390), 2] <- c(1, 1e30)
  expect_input_error(knn_graph(knn_shards(list(bad))), "Row 390, column 2 is too large")

  near <- rbind(x, c(0, 0, 0), c(1e-290, 0, 0))
  expect_input_error(knn_graph(knn_shards(list(near)), 2), "Rows 401 and 402 are within")

  x[c(333, 340), ] <- 0
  paths <- local_shard_files(x, c(3, 1))
  cnd <- expect_input_error(knn_graph(knn_shards(paths), metric = "cosine"), "Rows 333 and 340 are")
  expect_match(conditionMessage(cnd), "shard2.fbin", fixed = TRUE)
  expect_identical(cnd$call[[1]], quote(knn_graph))
})

test_that("shards that do not fit together are refused", {
  expect_input_error(knn_shards(diag(3)), "a list")
  expect_input_error(knn_shards(iris), "a list")
  expect_input_error(knn_shards(list()), "at least one")
  expect_input_error(knn_shards(list(diag(2), iris)), "x[[2]]", fixed = TRUE)
  expect_input_error(knn_shards(list(diag(2), diag(3))), "must have 2 variables")
  expect_input_error(knn_graph(knn_shards(list(iris[1:2], iris[2:3]))), "must have the variables")
  expect_input_error(knn_shards("absent.fbin"), "can be read")
  expect_input_error(knn_graph(knn_shards(list(diag(2), diag(2))), k = 5), "at most 4, not 5")
  file <- withr::local_tempfile(lines = "")
  expect_input_error(knn_shards(list(diag(2)), checkpoint = file), "must be a folder")
  expect_error(
    knn_graph(knn_shards(list(diag(4))), 2, device = "cuda:99"),
    class = "warpknn_error_device"
  )
  expect_output(print(knn_shards(cut_rows(diag(4), c(1, 3)))), "2 shards, of 1 to 3 rows and 4 col")
})

test_that("a checkpoint serves its own job alone, and survives damage", {
  x <- withr::with_seed(7, as_floats(gaussian_rows(120, 3)))
  folder <- file.path(withr::local_tempdir(), "parts")
  paths <- local_shard_files(x, c(1, 2))
  graph <- function(...) knn_graph(knn_shards(paths, checkpoint = folder), ...)
  first <- graph()
  expect_identical(first$info$resumed, 0L)
  saved <- list.files(folder, full.names = TRUE)

  bytes <- readBin(saved[[1]], "raw", 1e6)
  bytes[[2000]] <- !bytes[[2000]]
  writeBin(bytes, saved[[1]])
  writeBin(bytes[1:500], saved[[2]])
  file.copy(saved[[4]], saved[[3]], overwrite = TRUE)
  again <- graph()
  expect_same_graph(again, first)
  expect_identical(again$info$resumed, length(saved) - 3L)

  expect_identical(graph(self = FALSE)$info$resumed, 0L)
  expect_identical(graph(metric = "cosine")$info$resumed, 0L)
  modified <- file.mtime(paths[[2]])
  x[120, 3] <- 9
  write_vectors(x[41:120, ], paths[[2]])
  Sys.setFileTime(paths[[2]], modified)
  expect_same_graph(graph(), knn_graph(x))
})

test_that("a worker notices a file that was replaced after the work began", {
  path <- local_shard_files(diag(4), 1)
  payload <- pack_rows(as_table(knn_shards(path), FALSE, "data"), c(1L, 3L), NULL)
  write_vectors(matrix(2, 5, 4), path)
  expect_error(unpack_rows(payload), "has been changed", class = "warpknn_error_format")
})

test_that("an error says whose order the columns are counted in", {
  x <- cbind(a = 1:3, b = c(1, NA, 3))
  shards <- knn_shards(list(x[-2, ], x[, 2:1]))
  expect_input_error(knn_graph(shards, 2), "column 2 is NA.*the first shard with names")
  queries <- knn_shards(list(x))
  expect_input_error(knn_search(x[-2, 2:1], queries, 2), "column 1 is NA.*order that `index` has")
})
