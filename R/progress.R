# Seconds of work before a bar that was not asked for appears.
progress_delay <- 2

# The `function(phase, fraction)` that the core reports to, or NULL for no bar. The bar is made by
# the first report that needs it, so a short call pays nothing, and it closes when `frame` exits.
progress_reporter <- function(progress, frame = caller_env()) {
  force(frame)
  if (!is.null(progress) && !rlang::is_bool(progress)) {
    stop_must_be(progress, "TRUE, FALSE or NULL", "progress", frame)
  }
  if (!(progress %||% rlang::is_interactive())) {
    return(NULL)
  }
  due <- now() + if (is.null(progress)) progress_delay else 0
  bar <- NULL
  shown_phase <- NULL

  function(phase, fraction) {
    if (is.null(bar)) {
      if (now() < due) {
        return(invisible())
      }
      bar <<- new_progress_bar(frame)
    }
    cli::cli_progress_update(
      set = floor(100 * fraction),
      status = phase,
      id = bar,
      force = !identical(phase, shown_phase),
      .envir = frame
    )
    shown_phase <<- phase
    invisible()
  }
}

# The fraction starts again with each step, so the bar gives no estimate of the time left and does
# not end at 100%.
new_progress_bar <- function(frame) {
  rlang::local_options(cli.progress_show_after = 0)
  cli::cli_progress_bar(
    total = 100,
    format = "Finding neighbours {cli::pb_bar} {cli::pb_percent} | {cli::pb_status}",
    auto_terminate = FALSE,
    .envir = frame
  )
}

now <- function() {
  unclass(Sys.time())
}
