#' @section Options:
#' * `warpknn.device`: the default `device`, such as `"cpu"` or `"cuda:1"`. If unset, `"auto"`.
#' * `warpknn.threads`: the default number of CPU threads. If unset, the cores that this process
#'   may use according to [parallelly::availableCores()], which respects affinity, cgroup and
#'   scheduler limits and the option `mc.cores`.
#' * `warpknn.gpu_memory`: the most GPU memory that the package may hold on a device, in bytes,
#'   the loaded copies of indexes included. If unset, all that is free.
#'
#' @seealso [knn_graph()] and [knn_search()] to begin with, and [warpknn-conditions] for the classes
#'   of errors.
#' @keywords internal
#' @useDynLib warpknn, .registration = TRUE
#' @importFrom parallelly availableCores
#' @importFrom Rcpp evalCpp
#' @importFrom rlang %||% caller_arg caller_env
"_PACKAGE"

# What the package remembers between calls.
the <- new.env(parent = emptyenv())
