#' Errors and warnings
#'
#' @description
#' Every error that warpknn raises inherits from `warpknn_error`. Most have one of these classes
#' too:
#'
#' * `warpknn_error_input`: an argument is wrong, or the data cannot be searched. The message names
#'   the argument, and the row or column at fault.
#' * `warpknn_error_device`: the GPU that was asked for cannot be used (see [knn_devices()]), has
#'   too little shared memory, or has failed.
#' * `warpknn_error_memory`: the work or its result does not fit the memory of the host or the GPU.
#'
#' A warning of class `warpknn_warning_recall` says that the measured recall is below the target.
#' Its fields `recall` and `target` hold the two numbers.
#'
#' An error or an interrupt releases the threads and the GPU memory of the call, and the next call
#' works as usual.
#'
#' @name warpknn-conditions
#' @examples
#' x <- as.matrix(iris[1:4])
#' tryCatch(
#'   knn_graph(x, device = "cuda:99"),
#'   warpknn_error_device = function(cnd) knn_graph(x, device = "cpu", threads = 2)
#' )
NULL

# `message` is interpolated by cli in `env`.
stop_warpknn <- function(message, class, call, env = caller_env()) {
  cli::cli_abort(message, class = c(class, "warpknn_error"), call = call, .envir = env)
}

stop_input <- function(message, call = caller_env(), env = caller_env()) {
  stop_warpknn(message, "warpknn_error_input", call, env)
}

# Passes on what the C++ glue returned, unless that is an exception in the form of a value.
# `source` is the input that the core was reading, if any.
value_or_abort <- function(value, source = NULL, call = caller_env()) {
  if (!inherits(value, "warpknn_failure")) {
    return(value)
  }
  cause <- c(x = "{value$message}")
  message <- switch(value$kind,
    input = c(
      "Can't use {.arg {source$arg %||% 'the input'}}.",
      cause,
      i = if (isTRUE(source$transposed)) {
        "With {.code transposed = TRUE}, a row here means an observation, which is a column of
         {.arg {source$arg}}, and a column means one of its rows."
      }
    ),
    device = c("Can't run on this {.arg device}.", cause),
    memory = c("There is not enough memory.", cause),
    system = c("The operating system refused a request.", cause, i = "Try fewer {.arg threads}."),
    c("Internal error. This is a bug in warpknn.", cause)
  )
  class <- if (value$kind %in% c("input", "device", "memory")) paste0("warpknn_error_", value$kind)
  stop_warpknn(message, class, call)
}

warn_recall <- function(recall, target, hint, call = caller_env()) {
  cli::cli_warn(
    c("The measured recall is {format_recall(recall)}, below the target of {target}.", i = hint),
    class = "warpknn_warning_recall",
    recall = recall,
    target = target,
    call = rlang::frame_call(call)
  )
}
