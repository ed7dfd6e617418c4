# Turns the failures of C++ into R conditions.
#
# The C++ glue returns an exception as a list of class `warpknn_failure` (src/glue/errors.h). Pass
# what it returns through `run_core()` or `value_or_abort()`, and the result is never such a list.

# Returns the value of `attempt()`, a call to the glue that may use a GPU. R's garbage collector
# can't see GPU memory, so if that runs out, the loaded indexes are dropped from the GPU and the
# call is made once more.
run_core <- function(attempt, source = NULL, queries = NULL, call = caller_env()) {
  value <- attempt()
  if (!inherits(value, "warpknn_failure")) {
    return(value)
  }
  if (value$kind == "gpu_memory") {
    gc(verbose = FALSE)
    cpp_release_gpus()
    value <- attempt()
  }
  value_or_abort(value, source, queries, call)
}

# Passes on what the C++ glue returned, unless that is an exception in the form of a value.
# `source` and `queries` are the inputs that the core was reading, if any.
value_or_abort <- function(value, source = NULL, queries = NULL, call = caller_env()) {
  if (!inherits(value, "warpknn_failure")) {
    return(value)
  }
  if (value$kind == "format") {
    stop_damaged_index(value$message, call)
  }
  kind <- switch(value$kind,
    queries = "input",
    gpu_memory = "memory",
    file = "format",
    value$kind
  )
  if (value$kind == "queries") {
    source <- queries
  }
  cause <- c(x = "{failure_text(value)}")
  message <- switch(kind,
    input = c("Can't use {.arg {source$arg %||% 'the input'}}.", cause, numbering_notes(source)),
    device = c("Can't run on this {.arg device}.", cause),
    memory = c("There is not enough memory.", cause),
    format = c("Can't use a file.", cause),
    system = c("The operating system refused a request.", cause, i = "Try fewer {.arg threads}."),
    c("Internal error. This is a bug in warpknn.", cause)
  )
  class <- if (!kind %in% c("system", "internal")) paste0("warpknn_error_", kind)
  stop_warpknn(message, class, call)
}

# The cause and the cure of a failure, as plain text. The core leaves out any cure that would name
# an R argument or option, and gives a `cause` instead: see `Cause` in src/core/base/errors.h.
failure_text <- function(failure) {
  cause <- failure$cause %||% "other"
  if (cause == "bad_list") {
    return(paste0(
      "Row ", format_count(failure$row), " of `idx` repeats a row, or holds a number that is not ",
      "from 1 to ", format_count(failure$rows), ". Use the result of knn_graph() unchanged."
    ))
  }
  cure <- switch(cause,
    beyond_float = 'Build the index with precision = "double".',
    rounded_flat = c(
      'If rounding to single precision has made them so, build the index with precision = "double".'
    ),
    host_full = c(
      "Raise the option warpknn.cpu_memory or the process's limit, remove large objects, or ask",
      "for less."
    ),
    gpu_full = c(
      "Raise the option warpknn.gpu_memory if it is set, close other programs on the GPU, or use",
      'device = "cpu".'
    )
  )
  paste(c(failure$message, cure), collapse = " ")
}

# The core's messages number rows and columns as it reads them. These notes say where that differs
# from the user's own `source`. `model` is what its columns were reordered to match.
numbering_notes <- function(source, model = "{.arg index}") {
  c(
    i = if (isTRUE(source$transposed)) {
      "With {.code transposed = TRUE}, a row here means an observation, which is a column of
       {.arg {source$arg}}, and a column means one of its rows."
    },
    i = if (is.unsorted(source$order)) paste("Columns are counted in the order that", model, "has.")
  )
}
