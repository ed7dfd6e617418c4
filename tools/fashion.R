# Reads Fashion-MNIST (Zalando Research, MIT licence) from its four gzipped IDX files.

fashion_classes <- c(
  "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
  "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"
)

# The bytes of an IDX file, as a raw matrix with a column per item. The header is big-endian: two
# zero bytes, the type (8 for unsigned bytes), the number of dimensions, and then each extent.
read_idx <- function(path) {
  connection <- gzfile(path, "rb")
  on.exit(close(connection))
  magic <- readBin(connection, "integer", n = 4, size = 1)
  stopifnot("not an IDX file of bytes" = identical(magic[1:3], c(0L, 0L, 8L)))
  extents <- readBin(connection, "integer", n = magic[4], size = 4, endian = "big")
  bytes <- readBin(connection, "raw", n = prod(extents))
  dim(bytes) <- c(prod(extents[-1]), extents[1])
  bytes
}

# A list of `pixels`, a 70,000 x 784 double matrix of grey levels from 0 to 255, and `label`, a
# factor. The 60,000 training images come first. The default is where the Debian package
# dataset-fashion-mnist keeps the files.
read_fashion <- function(dir = "/usr/share/datasets/fashion-mnist") {
  read_both <- function(kind) {
    paths <- file.path(dir, paste0(c("train-", "t10k-"), kind, "-ubyte.gz"))
    do.call(cbind, lapply(paths, read_idx))
  }
  pixels <- t(read_both("images-idx3"))
  storage.mode(pixels) <- "double"
  label <- factor(as.integer(read_both("labels-idx1")), levels = 0:9, labels = fashion_classes)
  list(pixels = pixels, label = label)
}
