# Calls into the C++ glue, which returns its exceptions as values.

# Returns the value of `attempt()`, a call to the glue that may use a GPU. R's collector can't see
# that memory, so if it runs out, whatever is held there is dropped and the call is made once more.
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
  cause <- c(x = "{value$message}")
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

# The core numbers rows and columns as it reads them.
numbering_notes <- function(source, model = "{.arg index}") {
  c(
    i = if (isTRUE(source$transposed)) {
      "With {.code transposed = TRUE}, a row here means an observation, which is a column of
       {.arg {source$arg}}, and a column means one of its rows."
    },
    i = if (is.unsorted(source$order)) paste("Columns are counted in the order that", model, "has.")
  )
}
