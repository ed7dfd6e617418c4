#' @section Where to start:
#' `vignette("warpknn")` goes from a matrix to neighbours, clusters and a picture.
#'
#' | To | Call |
#' |---|---|
#' | Find every row's neighbours | [knn_graph()], [knn_radius()] |
#' | Cluster the rows | [knn_cluster()], [snn_graph()] |
#' | Draw them | [knn_umap()], [knn_tsne()] |
#' | Search for new rows | [knn_index()], [knn_search()], [knn_add()] |
#' | Predict labels, or score outliers | [knn_predict()], [knn_lof()] |
#' | Work in Seurat | [find_neighbors()], [find_clusters()], [run_umap()], [run_tsne()] |
#' | Work in Bioconductor | [WarpknnParam()], and the last three above |
#' | Use files, or several workers | [read_vectors()], [knn_shards()] |
#' | See which GPUs there are | [knn_devices()] |
#'
#' @section Options:
#' * `warpknn.device`: the default `device`, such as `"cpu"` or `"cuda:1"`. If unset, `"auto"`.
#' * `warpknn.threads`: the default number of CPU threads. If unset, the cores that this process
#'   may use according to [parallelly::availableCores()], which respects affinity, cgroup and
#'   scheduler limits and the option `mc.cores`.
#' * `warpknn.gpu_memory`: the most GPU memory that the package may hold on a device, in bytes,
#'   the loaded copies of indexes included. If unset, all that is free.
#' * `warpknn.cpu_memory`: the most memory that a call on the CPU plans to take, in bytes, beside
#'   its input and its result. On Linux a call also keeps within what is left to the process of the
#'   machine's memory, of its control group's limit, and of `ulimit -v` and `ulimit -d`. Other
#'   processes are not counted, so set this where several share one limit. Under `ulimit -v`, set
#'   the environment variable `MALLOC_ARENA_MAX=2` too, or each thread reserves 64 MB of it. On
#'   macOS a call keeps within what the process leaves of the machine's memory, and on Windows
#'   within what is available.
#'
#' @section Data larger than memory:
#' A search plans its memory before it starts. What does not fit on its device, GPU or CPU, is
#' streamed in blocks, after loaded indexes that are in its way have been dropped from a GPU. If not
#' even a few hundred rows fit, the error gives the bytes needed and free. With a file from
#' [warpknn_data] as the input, only the result and a few hundred bytes a row must fit on the host.
#'
#' * An exact graph or search gives the same answer as it would whole, for cosine and
#'   correlation up to double rounding.
#' * A large graph, or a search for very many queries, sorts the rows into large k-means cells,
#'   and searches each cell for only the rows or queries that are near it. For a GPU, an approximate
#'   graph takes a row-major copy of data that lies by column, in single precision if that is
#'   lossless. If NN-descent was named, it runs within each cell.
#' * An index that does not fit a GPU is finished on the host, where it always has to fit. That GPU
#'   searches it exactly, and `method = "cagra"` is an error: use `device = "cpu"` for that method.
#' * Layouts, clusters and [knn_radius()] are not streamed. Their pages say what they need.
#'
#' @seealso [warpknn_data] for the kinds of input, and [warpknn-conditions] for the errors.
#' @keywords internal
#' @useDynLib warpknn, .registration = TRUE
#' @importFrom parallelly availableCores
#' @importFrom Rcpp evalCpp
#' @importFrom stats predict
#' @importFrom rlang %||% caller_arg caller_env is_bool is_string
"_PACKAGE"

# What the package remembers between calls.
the <- new.env(parent = emptyenv())

.onLoad <- function(libname, pkgname) {
  load_limits(asNamespace(pkgname))
  rlang::on_package_load("BiocNeighbors", define_bioc_classes())
}
