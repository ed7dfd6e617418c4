# Argument checks. Each returns the argument in its plain form, or raises an input error against
# the user's call. None formats anything unless it fails, since calls can be very short.
#
# rlang has checks like some of these, but its errors lack the class `warpknn_error_input`.

is_number <- function(x) {
  is.numeric(x) && length(x) == 1 && (!is.object(x) || is_numeric_storage(x)) && !is.na(x)
}

is_whole_number <- function(x, min, max) {
  is_number(x) && x >= min && x <= max && x == trunc(x)
}

stop_must_be <- function(x, what, arg, call) {
  stop_input("{.arg {arg}} must be {what}, not {describe(x)}.", call)
}

check_supplied <- function(x, arg = caller_arg(x), call = caller_env()) {
  if (missing(x)) {
    stop_input("{.arg {arg}} is absent but must be supplied.", call)
  }
}

# Refuses any argument in the `...` of the calling function. The dots are read from its frame and
# not passed on, so that a stray `call = ` among them can't be taken for this function's own.
check_no_dots <- function(call = caller_env()) {
  if (eval(quote(...length()), call) == 0) {
    return(invisible())
  }
  given <- eval(quote(...names()), call) %||% ""
  unknown <- given[!is.na(given) & nzchar(given)]
  stop_input(
    c(
      "{.arg ...} must be empty.",
      x = if (length(unknown) > 0) "Unknown argument{?s}: {.arg {unknown}}.",
      x = if (length(unknown) < length(given)) "An argument has no name.",
      i = "Arguments after {.arg ...} must be named in full."
    ),
    call
  )
}

check_flag <- function(x, arg = caller_arg(x), call = caller_env()) {
  # `is_bool()` would add a microsecond to every single query.
  if (!is.logical(x) || length(x) != 1 || is.na(x)) {
    stop_must_be(x, "TRUE or FALSE", arg, call)
  }
  x[[1]]
}

check_count <- function(x, max = .Machine$integer.max, arg = caller_arg(x), call = caller_env()) {
  check_between(x, 1, max, whole = TRUE, arg = arg, call = call)
}

check_between <- function(x, min, max, whole = FALSE, arg = caller_arg(x), call = caller_env()) {
  if (!is_number(x) || x < min || x > max || (whole && x != trunc(x))) {
    what <- if (whole) "a whole number" else "a number"
    stop_must_be(x, paste(what, "from", format_count(min), "to", format_count(max)), arg, call)
  }
  if (whole) as.integer(x) else as.double(x)
}

# A number of `nn_descent()` or `cagra()`, or NULL if it is left to the method.
check_setting <- function(settings, name, max = .Machine$integer.max, call = caller_env()) {
  if (!is.null(settings[[name]])) check_count(settings[[name]], max, name, call)
}

# Whether the user has given any number in `nn_descent()` or `cagra()`. If so, the method runs once
# as it was told, and does not adapt to reach the recall target.
fixes_numbers <- function(settings) {
  any(vapply(settings, is.numeric, logical(1)))
}

check_choice <- function(x, choices, arg = caller_arg(x), call = caller_env()) {
  if (!is_string(x, choices)) {
    stop_must_be(x, word_list(encodeString(choices, quote = "\"")), arg, call)
  }
  as.character(x)
}

# For an argument whose default lists its choices.
check_default_choice <- function(x, choices, arg = caller_arg(x), call = caller_env()) {
  if (length(x) > 1 && identical(x, choices)) choices[[1]] else check_choice(x, choices, arg, call)
}

check_metric <- function(metric, metrics, call = caller_env()) {
  if (is_string(metric) && tolower(metric) %in% metrics) {
    metric <- tolower(metric)
  }
  check_choice(metric, metrics, "metric", call)
}

check_recall <- function(recall, call = caller_env()) {
  if (!is_number(recall) || recall <= 0 || recall > 1) {
    stop_must_be(recall, "a number above 0 and at most 1", "recall", call)
  }
  as.double(recall)
}

# Refuses a `recall` of 1, which an approximate method can't promise.
check_approximate <- function(recall, call) {
  if (recall == 1) {
    stop_input(
      c(
        "{.code recall = 1} asks for exact search, but {.arg method} is approximate.",
        i = 'Use {.code method = "exact"}, or a {.arg recall} below 1.'
      ),
      call
    )
  }
}

# `k` must be a whole number from 1 to `most`. `reasons` explain that limit, and are evaluated only
# if it is broken.
check_k <- function(k, most, reasons, call = caller_env()) {
  if (!is_whole_number(k, 1, Inf)) {
    stop_must_be(k, "a whole number of at least 1", "k", call)
  }
  if (k > most) {
    problem <- if (most == 0) {
      "Can't find neighbours for any {.arg k}."
    } else {
      "{.arg k} must be at most {format_count(most)}, not {format_count(k)}."
    }
    stop_input(c(problem, rlang::set_names(reasons, "i")), call)
  }
  as.integer(k)
}

# Either degree may be NULL, which leaves nothing to compare.
check_degree_order <- function(degree, intermediate_degree, call = caller_env()) {
  if (isTRUE(intermediate_degree < degree)) {
    stop_input(
      "{.arg intermediate_degree} must be at least {.arg degree}, which is {degree}, not
       {intermediate_degree}.",
      call
    )
  }
}

check_seed <- function(seed, call = caller_env()) {
  if (!is_whole_number(seed, -2^53, 2^53)) {
    stop_must_be(seed, "a whole number between -2^53 and 2^53", "seed", call)
  }
  as.double(seed)
}
