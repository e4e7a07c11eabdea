# Errors and warnings, and checks of single arguments.

refuse <- function(...) {
  stop(errorCondition(paste0(...), class = "lingauss_error"))
}

warn <- function(...) {
  warning(warningCondition(paste0(...), class = "lingauss_warning"))
}

quoted <- function(names, most = 5) {
  shown <- paste0("'", utils::head(names, most), "'", collapse = ", ")
  if (length(names) > most) paste(shown, "and", length(names) - most, "more") else shown
}

# Evaluates a call of the library, and gives its errors and warnings this package's classes.
in_core <- function(call) {
  # A message may quote a file's bytes.
  words <- function(condition) iconv(conditionMessage(condition), "UTF-8", "UTF-8", sub = "byte")
  withCallingHandlers(
    tryCatch(call, error = function(error) {
      # An argument is evaluated late, so its check may fail in here.
      if (inherits(error, "lingauss_error")) stop(error) else refuse(words(error))
    }),
    warning = function(warning) {
      if (inherits(warning, "lingauss_warning")) return()
      warn(words(warning))
      invokeRestart("muffleWarning")
    }
  )
}

whole_number <- function(value, least, name = deparse(substitute(value))) {
  is_number <- is.numeric(value) && length(value) == 1 && !is.na(value)
  if (!is_number || value != trunc(value) || value < least || value > .Machine$integer.max) {
    refuse(name, " must be a whole number from ", least)
  }
  as.integer(value)
}

real_number <- function(value, name = deparse(substitute(value))) {
  if (!is.numeric(value) || length(value) != 1 || is.na(value)) refuse(name, " must be one number")
  as.double(value)
}

flag <- function(value, name = deparse(substitute(value))) {
  if (!isTRUE(value) && !isFALSE(value)) refuse(name, " must be TRUE or FALSE")
  isTRUE(value)
}

# A generic's dots would swallow a misspelt argument.
refuse_dots <- function(...) {
  if (...length() > 0) {
    named <- setdiff(...names(), c("", NA))
    refuse(if (length(named)) paste("unused argument", quoted(named)) else "too many arguments")
  }
}

# For the library, to which 0 means every core.
thread_count <- function(n_threads) {
  if (is.null(n_threads)) n_threads <- getOption("lingauss.n_threads")
  if (is.null(n_threads)) 0L else whole_number(n_threads, 1)
}

draw_seed <- function() sample.int(.Machine$integer.max, 1)
