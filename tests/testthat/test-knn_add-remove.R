test_that("a removed row's values are in nothing that is saved or exported", {
  withr::local_seed(1)
  marker <- 12.3456793
  path <- withr::local_tempfile()
  for_each_device(function(device) {
    for (precision in c("single", "double")) {
      for (form in list(identity, as_compressed)) {
        x <- replace(count_rows(60, 8), cbind(7, 3), marker)
        index <- knn_index(form(x), degree = 4, precision = precision)
        before <- serialize(index, NULL)
        thinned <- knn_remove(index, 7)
        longer <- knn_add(thinned, x[1:3, ] + 1)
        exported <- function(of) readBin(write_hnsw(of, path), "raw", 1e6)
        expect_true(holds_number(before, marker) && holds_number(exported(index), marker))
        for (of in list(thinned, longer)) {
          expect_false(holds_number(c(serialize(of, NULL), exported(of)), marker))
        }
        expect_identical(serialize(index, NULL), before)
      }
    }
  })
})

test_that("a removed sparse row leaves no sign of which columns it had", {
  x <- as_compressed(rbind(c(1, 0, 0), c(0, 2, 3), c(4, 0, 0)))
  index <- knn_remove(knn_index(x, precision = "double"), 2)
  expect_identical(
    lapply(index[c("values", "counts", "columns")], unlist),
    list(values = c(1, 4), counts = c(1L, 0L, 1L), columns = c(0L, 0L))
  )
})

test_that("a removal copies only the blocks that it touches", {
  index <- knn_index(withr::with_seed(1, gaussian_rows(70, 4200)), degree = 2)
  addresses <- function(of) {
    vapply(c(of$values, of["edges"]), rlang::obj_address, "", USE.NAMES = FALSE)
  }
  thinned <- knn_remove(index, 40)
  expect_identical(addresses(thinned) == addresses(index), c(TRUE, FALSE, TRUE, TRUE))
})

test_that("a calibration is dropped once over 2% of the rows have changed", {
  x <- withr::with_seed(1, gaussian_rows(1500, 9))
  is_calibrated <- function(index) length(index$calibration) > 0
  # Added rows do not count until they are linked.
  index <- knn_remove(knn_add(knn_index(x, degree = 8), x[1:15, ] + 1), 1:30)
  expect_true(is_calibrated(knn_remove(index, 1:30)))
  expect_false(is_calibrated(knn_remove(index, 31)))
  expect_true(is_calibrated(knn_add(knn_remove(index, 31), x[16:99, ])))
})

test_that("an index that \"auto\" never walks is calibrated by its first walk, and only then", {
  withr::local_seed(1)
  for (x in list(gaussian_rows(1024, 9), gaussian_rows(1500, 8))) {
    for_each_device(function(device) {
      index <- knn_index(x, degree = 8)
      expect_length(index$calibration, 0)
      calibrates <- function(method) {
        "calibrating" %in% names(knn_search(index, x[1:3, ], method = method)$info$phases)
      }
      methods <- c("auto", "exact", "cagra", "cagra")
      expect_identical(unname(vapply(methods, calibrates, NA)), c(FALSE, FALSE, TRUE, FALSE))
    })
  }
})

test_that("walks reach their recall after any pattern of removal, loaded before or not", {
  withr::local_seed(1)
  cluster <- rep(1:6, length.out = 6200)
  data <- hold_out(3 * gaussian_rows(6, 10)[cluster, ] + gaussian_rows(6200, 10), 200)
  for_each_device(function(device) {
    for (metric in c("euclidean", "cosine")) {
      index <- knn_index(data$x, metric = metric, degree = 16)
      patterns <- list(
        cluster = which(cluster[1:6000] == 1),
        half = sample(6000, 3000),
        most = sample(6000, 5700),
        entries = index$entries + 1L
      )
      for (name in names(patterns)) {
        thinned <- knn_remove(index, patterns[[name]])
        allowed <- !seq_len(6000) %in% patterns[[name]]
        exact <- knn_search(data$x, data$queries, metric = metric, filter = allowed, recall = 1)
        nn <- knn_search(thinned, data$queries, method = "cagra")
        expect_true(all(allowed[nn$idx]))
        expect_gt(search_recall(nn, exact), 0.98, label = paste(name, metric, device))
      }
      expect_same_graph(knn_search(reloaded(thinned), data$queries, method = "cagra"), nn)
    }
  })
})

test_that("an inner-product index still answers when removal leaves one row far the longest", {
  x <- cbind(c(1:4, 1e10 * 1:6), 1)
  for_each_device(function(device) {
    index <- knn_remove(knn_index(x, metric = "inner_product"), 6:10)
    expect_equal(knn_search(index, c(1, 0), k = 3)$idx[1, ], 5:3)
  })
})

test_that("an index with no rows left has no neighbours, under every metric", {
  x <- withr::with_seed(1, gaussian_rows(5, 3))
  for_each_device(function(device) {
    for (metric in all_metrics) {
      empty <- knn_remove(knn_index(as_compressed(x), metric = metric), 1:5)
      expect_identical(lengths(knn_radius(empty, Inf, queries = x)$idx), integer(5))
      expect_identical(lengths(knn_radius(empty, Inf)$idx), integer(5))
      expect_setequal(knn_search(knn_add(empty, x), x[1, ], k = 5)$idx, 6:10)
    }
  })
})

test_that("an index with removed rows and many copies is rebuilt from the right rows", {
  withr::local_seed(1)
  x <- rbind(flat_rows(1500, 12, rank = 4), matrix(0, 500, 12))
  for_each_device(function(device) {
    rebuilt <- knn_index(knn_remove(knn_index(x, degree = 8), 1:400), degree = 8)
    nn <- knn_search(rebuilt, x[401:1400, ], 1, method = cagra(itopk = 16))
    expect_gt(mean(nn$idx == 401:1400), 0.9)
  })
})
