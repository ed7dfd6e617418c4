# Seconds of work before a bar that was not asked for appears.
progress_delay <- 2

# The `function(phase, fraction)` that the core reports to, or NULL for no bar. The core first
# reports after 50 ms of work, and nothing is set up until then, so a short call pays nothing. The
# bar closes when `frame` exits.
progress_reporter <- function(progress, frame = caller_env(), title = "Finding neighbours") {
  if (!is.null(progress)) {
    if (!is_bool(progress)) {
      stop_must_be(progress, "TRUE, FALSE or NULL", "progress", frame)
    }
    if (!progress) {
      return(NULL)
    }
  }
  force(frame)
  due <- bar <- shown_phase <- NULL

  function(phase, fraction) {
    if (is.null(bar)) {
      due <<- due %||% progress_due(progress)
      if (now() < due) {
        return(invisible())
      }
      bar <<- new_progress_bar(frame, title)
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

progress_due <- function(progress) {
  if (isTRUE(progress)) -Inf else if (rlang::is_interactive()) now() + progress_delay else Inf
}

# The fraction starts again with each step, so the bar gives no estimate of the time left and does
# not end at 100%.
new_progress_bar <- function(frame, title) {
  rlang::local_options(cli.progress_show_after = 0)
  cli::cli_progress_bar(
    total = 100,
    format = paste(title, "{cli::pb_bar} {cli::pb_percent} | {cli::pb_status}"),
    auto_terminate = FALSE,
    .envir = frame
  )
}

now <- function() {
  unclass(Sys.time())
}
