#' Errors, warnings and messages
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
#' * `warpknn_error_format`: an index is damaged, cut short, or of a newer format than this version
#'   of the package reads; or a vector file is damaged.
#' * `warpknn_error_worker`: a worker on [knn_shards()] has died, or can't run the package.
#'
#' These are the classes of warnings:
#'
#' * `warpknn_warning_recall`: the measured or estimated recall is below the target. The fields
#'   `recall` and `target` hold the two numbers.
#' * `warpknn_warning_input`: a data frame seems to have row numbers as its first column, or no
#'   `query_group` of a search is in its `group`.
#' * `warpknn_warning_copies`: [snn_graph()] met a large group of identical rows.
#'
#' And these of messages:
#'
#' * `warpknn_message_device`: `device = "auto"` found the GPU unusable or full, and ran on the CPU.
#' * `warpknn_message_files`: other indexes of the same shards have left files. See [knn_files()].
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

# Every error of the package is raised here, so that it has the classes above. `message` is
# interpolated by cli in `env`. The condition's field `args` is for `on_behalf()`.
stop_warpknn <- function(message, class, call, env = caller_env(), ...) {
  cli::cli_abort(
    message,
    class = c(class, "warpknn_error"), args = marked_args(message, env), ...,
    call = call, .envir = env
  )
}

# The arguments that `message` marks, as `{.arg name}` or as `{.arg {code}}`. Asking cli for them
# would format the message a second time.
marked_args <- function(message, env) {
  marks <- gregexpr("\\{\\.arg\\s+\\K(\\{[^{}]+\\}|[^{}]+)(?=\\})", message, perl = TRUE)
  args <- lapply(unlist(regmatches(message, marks)), function(mark) {
    if (startsWith(mark, "{")) as.character(eval(str2lang(mark), env)) else mark
  })
  unique(unlist(args, use.names = FALSE))
}

stop_input <- function(message, call = caller_env(), env = caller_env()) {
  stop_warpknn(message, "warpknn_error_input", call, env)
}

stop_format <- function(message, call = caller_env(), env = caller_env()) {
  stop_warpknn(message, "warpknn_error_format", call, env)
}

# `cause` is plain text.
stop_damaged_index <- function(cause, call) {
  cure <- "Restore it, or rebuild it from its data."
  # These are the parts that hold doubles.
  as_text <- if (grepl("^Its (fields|values) have changed", cause)) {
    "{.code saveRDS(ascii = TRUE)} has this effect, since it rounds doubles. Save in binary."
  }
  stop_format(c("Can't use {.arg index}.", x = "{cause}", i = cure, i = as_text), call)
}

warn_warpknn <- function(message, class, call, env = caller_env(), ...) {
  cli::cli_warn(message, class = class, ..., call = rlang::frame_call(call), .envir = env)
}

warn_recall <- function(recall, target, hint, estimated = FALSE, call = caller_env()) {
  warn_warpknn(
    c(
      "The {if (estimated) 'estimated' else 'measured'} recall is {format_recall(recall)}, below the
       target of {target}.",
      i = hint
    ),
    "warpknn_warning_recall", call,
    recall = recall, target = target
  )
}

# Evaluates `expr`, a call of another verb, so that its errors show the user's own call, or none if
# `call` is NULL. `terms` says what the user calls that verb's arguments. With
# `c(k = "`k.param`")`, an error that names `k` gains the note "Here `k` is `k.param`."
on_behalf <- function(expr, terms = character(), call = caller_env()) {
  force(call)
  withCallingHandlers(expr, warpknn_error = function(cnd) {
    named <- intersect(names(terms), cnd[["args"]])
    cnd$body <- c(cnd$body, rlang::set_names(sprintf("Here `%s` is %s.", named, terms[named]), "i"))
    cnd$call <- rlang::error_call(call)
    rlang::cnd_signal(cnd)
  })
}
