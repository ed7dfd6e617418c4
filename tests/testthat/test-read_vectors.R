extensions <- c("fbin", "ibin", "u8bin", "i8bin", "fvecs", "ivecs", "bvecs")

local_path <- function(extension, bytes = NULL, frame = parent.frame()) {
  path <- file.path(withr::local_tempdir(.local_envir = frame), paste0("x.", extension))
  if (!is.null(bytes)) writeBin(as.raw(bytes), path)
  path
}

bytes_of <- function(path) {
  as.integer(readBin(path, "raw", file.size(path)))
}

expect_format_error <- function(object, regexp = NULL) {
  expect_error(object, regexp, class = "warpknn_error_format")
}

test_that("each format has the bytes that its definition gives", {
  header <- c(2, 0, 0, 0, 2, 0, 0, 0)
  two <- c(2, 0, 0, 0)
  floats <- list(c(0, 0, 128, 63, 0, 0, 32, 192), c(0, 0, 0, 63, 0, 0, 128, 127))
  ints <- list(c(1, 0, 0, 0, 254, 255, 255, 255), c(0, 1, 0, 0, 255, 255, 255, 127))
  cases <- list(
    fbin = list(rbind(c(1, -2.5), c(0.5, Inf)), c(header, unlist(floats))),
    fvecs = list(rbind(c(1, -2.5), c(0.5, Inf)), c(two, floats[[1]], two, floats[[2]])),
    ibin = list(rbind(c(1L, -2L), c(256L, 2147483647L)), c(header, unlist(ints))),
    ivecs = list(rbind(c(1L, -2L), c(256L, 2147483647L)), c(two, ints[[1]], two, ints[[2]])),
    u8bin = list(rbind(c(0L, 1L), c(128L, 255L)), c(header, 0, 1, 128, 255)),
    bvecs = list(rbind(c(0L, 1L), c(128L, 255L)), c(two, 0, 1, two, 128, 255)),
    I8BIN = list(rbind(c(0L, -1L), c(-128L, 127L)), c(header, 0, 255, 128, 127))
  )
  for (extension in names(cases)) {
    case <- cases[[extension]]
    expect_identical(read_vectors(local_path(extension, case[[2]])), case[[1]])
    expect_equal(bytes_of(write_vectors(case[[1]], local_path(extension))), case[[2]])
  }
})

test_that("rows are read eagerly and lazily, from every format", {
  withr::local_seed(1)
  for (extension in extensions) {
    for (cols in c(1, 7)) {
      x <- matrix(sample(0:127, 60 * cols, replace = TRUE), 60)
      path <- write_vectors(x, local_path(extension))
      for (rows in list(11:40, 60, c(9, 3, 4, 5, 3), integer())) {
        expect_equal(read_vectors(path, rows = rows), x[rows, , drop = FALSE])
      }
      lazy <- read_vectors(path, rows = 11:40, lazy = TRUE)
      expect_identical(dim(lazy), as.integer(c(30, cols)))
      expect_same_graph(knn_graph(lazy, 5), knn_graph(x[11:40, ], 5))
    }
  }
  expect_output(print(lazy), "30 observations and 7 variables, as uint8")
})

test_that("files of several blocks, and other containers, are written whole", {
  x <- matrix(seq_len(3000 * 400) %% 251, 3000)
  path <- write_vectors(x, local_path("bvecs"))
  expect_true(all(read_vectors(path) == x))

  x <- x[1:20, 1:5]
  path <- write_vectors(x, local_path("fbin"))
  containers <- list(
    read_vectors(path, lazy = TRUE), as.data.frame(x), array(as.raw(x), dim(x)),
    Matrix::Matrix(x, sparse = TRUE), knn_shards(cut_rows(x, c(1, 0, 3)))
  )
  for (container in containers) {
    expect_identical(read_vectors(write_vectors(container, path)), x)
  }
  expect_identical(read_vectors(write_vectors(x[0, ], path)), x[0, ])
  expect_input_error(write_vectors(x[0, ], local_path("fvecs")), "must have a row")
})

test_that("the least int32 and the smallest floats survive", {
  x <- rbind(c(-2^31, 5))
  expect_identical(read_vectors(write_vectors(x, local_path("ibin"))), x)
  x <- rbind(c(2^-149, 0), c(1, 1e-60))
  expect_identical(read_vectors(write_vectors(x, local_path("fbin"))), rbind(x[1, ], c(1, 0)))
})

test_that("a value that the format cannot hold is named, and the old file stays", {
  refused <- list(
    fbin = c(NA, NaN, 4e38, -4e38, 1e-50), ivecs = c(NA, 0.5, 2^31, -2^31 - 1, Inf),
    u8bin = c(-1, 256, 1.5), i8bin = c(-129, 128)
  )
  for (extension in names(refused)) {
    path <- write_vectors(diag(2), local_path(extension))
    for (value in refused[[extension]]) {
      x <- matrix(0, 4, 3)
      x[3, 2] <- value
      expect_input_error(write_vectors(x, path), "Row 3, column 2 is")
    }
    expect_equal(read_vectors(path), diag(2))
    expect_identical(list.files(dirname(path), all.files = TRUE, no.. = TRUE), basename(path))
  }
})

test_that("a file that disagrees with its header is refused", {
  for (extension in extensions) {
    whole <- bytes_of(write_vectors(matrix(1:6, 2), local_path(extension)))
    for (bytes in list(NULL, whole[1:3], whole[-length(whole)], c(whole, 0), rep(255, 16))) {
      path <- local_path(extension, as.raw(bytes))
      expect_format_error(read_vectors(path))
      expect_format_error(read_vectors(path, lazy = TRUE))
    }
  }
  huge <- c(255, 255, 255, 255, 0, 0, 0, 64)
  expect_format_error(read_vectors(local_path("fbin", huge)), "4,294,967,295 rows")
  truth <- c(1, 0, 0, 0, 1, 0, 0, 0, rep(0, 8))
  expect_format_error(read_vectors(local_path("ibin", truth)), "ground truth")

  ragged <- rep(c(1, 0, 0, 0, 9), 500)
  ragged[[5 * 2 + 1]] <- 2
  expect_format_error(read_vectors(local_path("bvecs", ragged)), "row 3 claims 2")
  lazy <- read_vectors(local_path("bvecs", ragged), rows = 2:50, lazy = TRUE)
  for_each_backend(function(backend) expect_format_error(knn_graph(lazy, 2), "Row 3 of"))
  ragged[[5 * 499 + 1]] <- 6
  expect_format_error(read_vectors(local_path("bvecs", ragged), lazy = TRUE), "row 500 claims 6")
})

test_that("bad arguments are named", {
  path <- write_vectors(diag(5), local_path("fbin"))
  expect_input_error(read_vectors(path, rows = 6), "from 1 to 5, not 6")
  expect_input_error(read_vectors(path, rows = c(1, 1.5, 2)), "not 1.5")
  expect_input_error(read_vectors(path, rows = c(1, NA)), "rows")
  expect_input_error(read_vectors(path, rows = c(1, 3), lazy = TRUE), "consecutive")
  expect_input_error(read_vectors(path, 1:2), "must be empty")
  expect_input_error(read_vectors(c(path, path)), "one path")
  expect_input_error(read_vectors(local_path("fbin")), "can be read")
  expect_input_error(write_vectors(diag(2), local_path("csv")), "must end in")
  expect_input_error(write_vectors(iris, path), "Species")
  expect_input_error(write_vectors(diag(2), file.path(path, "absent", "x.fbin")), "Can't write")
  folder <- local_path("fbin")
  dir.create(folder)
  expect_input_error(write_vectors(diag(2), folder), "Can't write")
})

test_that("as.matrix() reads the rows that a lazy file stands for", {
  x <- matrix(1:15, 5)
  path <- write_vectors(x, local_path("ivecs"))
  lazy <- read_vectors(path, rows = 2:4, lazy = TRUE)
  expect_identical(as.matrix(lazy), x[2:4, ])
  write_vectors(x[-1, ], path)
  expect_format_error(as.matrix(lazy), "has been changed")
})

test_that("writing over a file follows a link to it, and keeps it private", {
  skip_on_os("windows")
  path <- write_vectors(diag(2), local_path("fbin"))
  Sys.chmod(path, "600")
  link <- local_path("fbin")
  file.symlink(path, link)
  write_vectors(diag(3), link)
  expect_identical(read_vectors(path), diag(3))
  expect_identical(file.mode(path), as.octmode("600"))
})
