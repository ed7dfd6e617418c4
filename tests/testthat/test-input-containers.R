# Each form takes a plain matrix of whole numbers from 0 to 99.
base_forms <- function(env = parent.frame()) {
  list(
    raw = function(x) `storage.mode<-`(x, "raw"),
    float32 = as_float32,
    floats = function(x) local_rows_file(x, env = env),
    integers = function(x) local_rows_file(x, "int32", gap = 0, env),
    bytes = function(x) local_rows_file(x, "uint8", gap = 3, env)
  )
}

# `as.big.matrix()` does the same, and then runs the garbage collector, which takes up to a second.
as_big <- function(x, type = "double") {
  big <- bigmemory::big.matrix(nrow(x), ncol(x), type, dimnames = dimnames(x))
  big[, ] <- if (type == "double") x else `storage.mode<-`(x, "integer")
  big
}

# Several blocks, of which the last is short.
local_small_blocks <- function(env = parent.frame()) {
  skip_if_not_installed("DelayedArray")
  old <- DelayedArray::getAutoBlockSize()
  suppressMessages(DelayedArray::setAutoBlockSize(40000))
  withr::defer(suppressMessages(DelayedArray::setAutoBlockSize(old)), env)
}

spooled_files <- function() {
  list.files(tempdir(), "^warpknn-rows-")
}

test_that("bytes, floats and files give the results of the plain matrix", {
  withr::local_seed(1)
  forms <- base_forms()
  expect_read_alike(hold_out(count_rows(330, 37), 30), forms, "cosine")
  data <- hold_out(round(50 + 10 * flat_rows(2500, 8, rank = 4) / 3), 1000)
  for (form in forms[1:3]) expect_approximated(data, form)
})

test_that("rows of a file are read in any order, whatever their width and type", {
  withr::local_seed(1)
  for (shape in list(c(9000, 3), c(5, 20000))) {
    x <- matrix(sample(-128:127, prod(shape), TRUE), shape[[1]]) + 0
    rows <- c(seq_len(nrow(x)), sample(nrow(x)))
    for (type in c("float32", "int32", "int8")) {
      source <- as_source(local_rows_file(x, type), FALSE)
      expect_identical(source_rows(source, rows), x[rows, ])
    }
  }
})

test_that("a file that has changed since it was opened is a format error", {
  x <- matrix(1:600, 200)
  expect_format_error <- function(code, regexp) {
    expect_error(code, regexp, class = "warpknn_error_format")
  }
  file <- local_rows_file(x)
  Sys.setFileTime(file$path, Sys.time() - 100)
  expect_format_error(knn_graph(file), "has been changed")
  writeBin(raw(2000), file$path)
  # As if it changed after that check.
  file$stamp <- NULL
  expect_format_error(knn_graph(file), "cut short")
  expect_format_error(knn_search(x, file), "cut short")
  unlink(file$path)
  expect_format_error(knn_index(file), "cannot be opened")
  file$stride <- 3
  expect_input_error(knn_graph(file), "damaged")
})

test_that("floats keep their names and missing values, and a vector is one query", {
  x <- as_single(as.matrix(mtcars))
  dim(x) <- dim(mtcars)
  dimnames(x) <- dimnames(mtcars)
  expect_same_graph(knn_graph(as_float32(x)), knn_graph(x))
  expect_same_graph(knn_search(x, as_float32(rev(x[3, ]))), knn_search(x, x[3, ]))
  expect_input_error(knn_graph(as_float32(replace(x, 34, NA))), "Row 2, column 2 is NA")
})

test_that("every class of Matrix is read as its values", {
  skip_if_not_installed("Matrix")
  withr::local_seed(1)
  x <- count_rows(23, 23, 0.4)
  dense <- Matrix::Matrix(x, sparse = FALSE)
  unit <- function(m) `attr<-`(m, "diag", "U")
  shaped <- list(
    Matrix::forceSymmetric(dense, "U"), Matrix::forceSymmetric(dense, "L"), Matrix::triu(dense),
    Matrix::tril(dense), unit(Matrix::triu(dense, 1))
  )
  doubles <- c(dense, shaped, lapply(shaped, Matrix::pack))
  for (class in c("CsparseMatrix", "RsparseMatrix", "TsparseMatrix")) {
    doubles <- c(doubles, lapply(c(dense, shaped), methods::as, class))
  }
  matrices <- c(
    doubles, lapply(doubles, methods::as, "lMatrix"), lapply(doubles, methods::as, "nMatrix"),
    Matrix::Diagonal(23), Matrix::Diagonal(x = 1:23), Matrix::Diagonal(x = 1:23 > 5),
    methods::as(sample(23), "pMatrix"), methods::as(sample(5, 23, TRUE), "indMatrix"),
    Matrix::crossprod(dense),
    # Repeated triplets add up.
    Matrix::sparseMatrix(c(1, 1, 2), c(2, 2, 1), x = 1:3, repr = "T")
  )
  for (m in matrices) {
    plain <- unname(as.matrix(m)) + 0
    read <- function(transposed) source_rows(as_source(m, transposed), seq_len(ncol(m)))
    expect_identical(read(TRUE), t(plain), label = class(m))
    expect_identical(read(FALSE), plain[seq_len(ncol(m)), ], label = class(m))
  }
  dimnames(x) <- list(letters[1:23], LETTERS[1:23])
  forms <- list(dense = function(x) Matrix::Matrix(x, sparse = FALSE))
  expect_read_alike(hold_out(x, 3), forms)
})

test_that("a DelayedMatrix is read in blocks, dense or sparse, and leaves no file", {
  local_small_blocks()
  withr::local_seed(1)
  x <- count_rows(230, 37)
  dimnames(x) <- list(paste0("cell", 1:230), paste0("gene", 1:37))
  forms <- list(
    delayed = function(x) DelayedArray::DelayedArray(x - 1) + 1,
    sparse = function(x) DelayedArray::DelayedArray(as_compressed(x))
  )
  expect_read_alike(hold_out(x, 30), forms)
  counts <- unlist(knn_index(forms$sparse(x))$counts)
  expect_identical(counts, as.integer(rowSums(x != 0)))
  for (form in forms) {
    expect_same_graph(knn_graph(form(x) > 0), knn_graph(x > 0))
    expect_identical(source_rows(as_source(form(x), TRUE), c(9, 2, 2)), unname(t(x)[c(9, 2, 2), ]))
    expect_equal(nrow(knn_search(x, form(x)[0, ])$idx), 0)
    expect_input_error(knn_graph(form(replace(x, 431, NA))), "Row 201, column 2 is NA")
  }
  expect_input_error(knn_graph(DelayedArray::DelayedArray(matrix("a", 20, 2))), "must hold numbers")
  expect_length(spooled_files(), 0)
})

test_that("an HDF5 file is read, and an error in reading it leaves the session sound", {
  local_small_blocks()
  skip_if_not_installed("HDF5Array")
  withr::local_seed(1)
  path <- withr::local_tempfile(fileext = ".h5")
  x <- flat_rows(2000, 7)
  stored <- HDF5Array::writeHDF5Array(t(x), path, "x")
  for_each_device(function(device) {
    for (method in c("exact", "nndescent")) {
      nn <- knn_graph(stored, method = method, transposed = TRUE)
      expect_same_graph(nn, knn_graph(x, method = method))
    }
  })
  # `k` is evaluated after the data has been described, so this fails with the spool open.
  cnd <- expect_input_error(knn_graph(stored, k = 5 + unlink(path)), "Can't read `data`")
  expect_input_error(knn_graph(stored), "Can't read `data`")
  expect_s3_class(cnd$parent, "error")
  expect_length(spooled_files(), 0)
})

test_that("a big.matrix of any type is read, unless it has lost its memory", {
  skip_if_not_installed("bigmemory")
  withr::local_seed(1)
  withr::local_options(bigmemory.typecast.warning = FALSE)
  x <- count_rows(230, 37)
  expect_read_alike(hold_out(x, 30), list(double = as_big))
  for (type in c("char", "short", "integer", "float")) {
    big <- as_big(x, type)
    expect_same_graph(knn_graph(big), knn_graph(x), type)
    big[7, 3] <- NA
    expect_input_error(knn_graph(big), "Row 7, column 3 is NA")
  }
  expect_input_error(knn_graph(reloaded(big)), "attach.big.matrix")
  expect_length(spooled_files(), 0)
})

test_that("sparse shards stay sparse, whatever their class, orientation and order of columns", {
  skip_if_not_installed("future")
  x <- withr::with_seed(5, matrix(stats::rbinom(360, 1, 0.2), 30))
  colnames(x) <- letters[1:12]
  forms <- list(
    identity, function(x) methods::as(x, "RsparseMatrix"),
    function(x) methods::as(x != 0, "TsparseMatrix"), function(x) methods::as(x, "nMatrix")
  )
  if (requireNamespace("DelayedArray", quietly = TRUE)) {
    forms <- c(forms, DelayedArray::DelayedArray)
  }
  for (form in forms) {
    for (transposed in c(FALSE, TRUE)) {
      shards <- knn_shards(lapply(list(x[1:10, ], x[11:30, 12:1]), function(rows) {
        form(Matrix::Matrix(if (transposed) t(rows) else rows, sparse = TRUE))
      }))
      table <- as_table(shards, transposed, "data")
      rows <- unpack_rows(pack_rows(table, 3:25, NULL))
      expect_s4_class(rows, "dgCMatrix")
      expect_equal(as.matrix(rows), x[3:25, ], ignore_attr = "dimnames")
    }
  }
  expect_output(print(knn_index(shards, transposed = TRUE)$shards[[2]]$index), "Sparse")
})
