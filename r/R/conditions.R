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

replace_matches <- function(text, pattern, replacement) {
  # What follows "column" in quotes is a user's name, and stays.
  found <- gregexpr(paste0("column '.*?'(?=[\\s.,;:)]|$)(*SKIP)(*FAIL)|", pattern), text, perl = TRUE)
  regmatches(text, found) <- lapply(regmatches(text, found), replacement)
  text
}

# The library counts from 0, and spells values as Python does.
respell <- function(messages) {
  text <- iconv(messages, "UTF-8", "UTF-8", sub = "byte")
  from_one <- function(number) sprintf("%.0f", as.numeric(number) + 1)
  text <- replace_matches(text, "(\\b([Rr]ow|[Cc]olumn) |^score )\\K\\d+\\b(?![.,]\\d)", from_one)
  text <- replace_matches(text, "`\\w+\\K=", function(sign) rep(" = ", length(sign)))
  words <- c(True = "TRUE", False = "FALSE", None = "NULL", `NaN` = "NA")
  replace_matches(text, "(?<=[ `(])(?<!\\. )(True|False|None|NaN)\\b", function(word) words[word])
}

# Evaluates a call of the library, and passes on its errors and warnings in R's terms.
in_core <- function(call, wording = respell) {
  withCallingHandlers(
    tryCatch(call, error = function(error) {
      # An argument is evaluated late, so its check may fail in here.
      if (inherits(error, "lingauss_error")) stop(error) else refuse(wording(conditionMessage(error)))
    }),
    warning = function(warning) {
      if (inherits(warning, "lingauss_warning")) return()
      warn(wording(conditionMessage(warning)))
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
