#' Two thousand images from Fashion-MNIST
#'
#' Greyscale photographs of clothing, 28 by 28 pixels each: the first 200 training images of each
#' of the ten classes of Fashion-MNIST, in their original order.
#'
#' @format A list of two:
#' * `pixels`: an integer matrix of 2,000 rows and 784 columns. A row is an image, read line by line
#'   from the top left, from 0 (background) to 255.
#' * `label`: a factor that gives each image's class.
#' @source Zalando Research, <https://github.com/zalandoresearch/fashion-mnist>. Copyright 2017
#'   Zalando SE, under the MIT licence; see `system.file("COPYRIGHTS", package = "warpknn")`.
#' @references Xiao, H., Rasul, K. and Vollgraf, R. (2017). Fashion-MNIST: a novel image dataset for
#'   benchmarking machine learning algorithms. arXiv:1708.07747.
#' @examples
#' nn <- knn_graph(fashion_sample$pixels, k = 2, threads = 2)
#'
#' # How often the nearest other image is of the same class
#' mean(fashion_sample$label[nn$idx[, 2]] == fashion_sample$label)
"fashion_sample"
