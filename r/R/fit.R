fit_verifier <- function(x, labels, ..., sessions = NULL) {
  fit_identities("Verifier", x, labels, list(...), sessions)
}

fit_joint_bayesian <- function(x, labels, ...) {
  fit_identities("JointBayesian", x, labels, list(...))
}

fit_ppca <- function(x, n_components = "auto", ..., below = NULL, above = NULL) {
  fit_numbers("PPCA", x, list(n_components = n_components, ...), below, above)
}

fit_fa <- function(x, n_components = "auto", ..., below = NULL, above = NULL) {
  fit_numbers("FactorAnalysis", x, list(n_components = n_components, ...), below, above)
}

fit_bpca <- function(x, ..., below = NULL, above = NULL) {
  fit_numbers("BayesianPCA", x, list(...), below, above)
}

fit_mixture <- function(x, ...) {
  fit_numbers("MixturePPCA", x, list(...))
}

fit_imputer <- function(x, ..., below = NULL, above = NULL) {
  x <- training_table(x)
  options <- list(...)
  asked <- asked_positions(x, options[["categorical"]])
  groups <- key_position(x, options, "groups")
  time <- key_position(x, options, "time")
  schema <- learn_schema(x, asked, groups, time)
  coding <- coding_of(column_names(x), ncol(x), schema)
  options[c("categorical", "groups", "time")] <- NULL
  categorical <- if (length(asked)) as.list(if (coding$is_named) coding$inputs[asked] else asked - 1) else "auto"
  table <- encode(x, coding, "x", below, above, schema, reads_limits = TRUE)
  record <- list(categorical = categorical, groups = key_record(groups, coding), time = key_record(time, coding))
  fit_model("Imputer", table, coding, options, record = record, schema = schema)
}

training_table <- function(x) {
  if (is.numeric(x) && is.null(dim(x))) refuse("x is a vector; give a data frame or a matrix with a row for each sample")
  as_table(x, "x")
}

fit_numbers <- function(estimator, x, options, below = NULL, above = NULL, ...) {
  x <- training_table(x)
  coding <- coding_of(column_names(x), ncol(x))
  fit_model(estimator, encode(x, coding, "x", below, above), coding, options, ...)
}

fit_identities <- function(estimator, x, labels, options, sessions = NULL) {
  if (missing(labels) || is.null(labels)) refuse("labels is needed: the identity, or source, of each row")
  n_rows <- nrow(training_table(x))
  fit_numbers(
    estimator, x, options,
    labels = label_numbers(labels, n_rows, "labels"), sessions = label_numbers(sessions, n_rows, "sessions")
  )
}

# As the library takes it: NULL, one flag, one word, or doubles. The library knows what each option may be.
option_value <- function(value, name) {
  if (is.null(value) || is.numeric(value)) return(if (!is.null(value)) as.double(value))
  if (is.factor(value)) value <- as.character(value)
  if (!(is.logical(value) || is.character(value)) || length(value) != 1 || is.na(value)) {
    refuse(name, " is ", substr(deparse1(value), 1, 40), "; it must be a number, a word, TRUE, FALSE or NULL")
  }
  value
}

# Returns their names.
require_options <- function(estimator, options) {
  # `sparse` concerns SciPy's matrices.
  known <- c(setdiff(.Call(C_option_names, estimator), "sparse"), "n_threads")
  given <- if (is.null(names(options))) rep("", length(options)) else names(options)
  unknown <- setdiff(given, known)
  if (length(unknown)) {
    problem <- if (nzchar(unknown[1])) paste("there is no option", quoted(unknown[1])) else "an option has no name"
    refuse(problem, "; the options are ", paste(known, collapse = ", "))
  }
  if (anyDuplicated(given)) refuse(given[duplicated(given)][1], " is given twice")
  given
}

fit_model <- function(estimator, table, coding, options, labels = NULL, sessions = NULL, record = list(), schema = NULL) {
  given <- require_options(estimator, options)
  if ("random_state" %in% given && is.null(options[["random_state"]])) options[["random_state"]] <- draw_seed()
  limit <- options[["detection_limit"]]
  if (is.numeric(limit) && (length(limit) != 1 || !is.null(names(limit)))) {
    options[["detection_limit"]] <- limits_by_column(limit, table$x, table$positions, "detection_limit")
  }
  n_threads <- options[["n_threads"]]
  options <- Map(option_value, options[given != "n_threads"], given[given != "n_threads"])
  columns <- if (coding$is_named) modelled_columns(coding) else character()
  model <- new_model(in_core(
    .Call(C_fit, estimator, table, labels, sessions, columns, options, record, schema, thread_count(n_threads))
  ))
  model$n_threads <- n_threads
  if (!model$converged) {
    # A fit that ends under its limit has met a step that failed, and more would not help.
    advice <- if (model$n_iter >= max(model$options[["max_iter"]], 0)) " Allow more with max_iter."
    warn("The fit stopped after ", model$n_iter, " iterations, before it converged.", advice)
  }
  model
}
