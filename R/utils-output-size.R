# Results whose size depends on the data. The core counts their entries before it stores any.

# Returns the value of `attempt(most)`, a call to the glue that stores at most `most` entries, or
# refuses a result that has more. `output` describes it, as a list of:
# * `noun`: what its entries are, in the plural;
# * `overhead`: the bytes that the call takes besides them;
# * `container`: NULL, or the `name` of what holds them and the `most` that it can;
# * `cure`: how to make it smaller, as cli markup.
run_sized <- function(attempt, output, source = NULL, queries = NULL, call = caller_env()) {
  room <- function() {
    min(floor(max(available_memory() - output$overhead, 0) / entry_bytes), output$container$most)
  }
  run <- function() run_core(function() attempt(room()), source, queries, call)
  value <- run()
  if (!is.null(value$oversized)) {
    # An earlier result may be waiting to be collected.
    gc(verbose = FALSE)
    if (value$oversized <= room()) value <- run()
  }
  if (!is.null(value$oversized)) {
    stop_oversized(value$oversized, value$estimated, output, call)
  }
  value
}

format_size <- function(x, estimated) {
  if (estimated) paste("about", format_count(round(signif(x, 2)))) else format_count(x)
}

stop_oversized <- function(entries, estimated, output, call) {
  past_container <- entries > (output$container$most %||% Inf)
  stop_warpknn(
    c(
      "The result would have {format_size(entries, estimated)} {output$noun}, which is too many.",
      x = if (past_container) {
        "A {.cls {output$container$name}} holds at most {format_count(output$container$most)}."
      } else {
        "It needs {format_size(entries * entry_bytes + output$overhead, estimated)} bytes of memory,
         and {format_count(available_memory())} are available."
      },
      i = output$cure
    ),
    c("warpknn_error_memory", if (past_container) "warpknn_error_input"),
    call
  )
}
