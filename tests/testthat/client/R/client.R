device_kind <- function(device) {
  match(sub(":.*", "", device), c("auto", "cpu", "cuda")) - 1L
}

# Builds the same graph on each of `threads` threads at once, and joins the results end to end.
graphs_on_threads <- function(x, k, method, device, threads) {
  settings <- as.integer(c(k, method, device_kind(device), threads))
  .Call("graphs_on_threads", x, settings, PACKAGE = "warpknnclient")
}

# Searches one query at a time from a fixed set of threads. `queries` has one a column, and so has
# the result. They take the rows of `settings` in turn: method, itopk, width, max_iterations and
# persistent.
search_on_threads <- function(index, queries, k, settings, device, threads) {
  storage.mode(settings) <- "integer"
  run <- as.integer(c(k, device_kind(device), threads))
  .Call("search_on_threads", index, queries, t(settings), run, PACKAGE = "warpknnclient")
}
