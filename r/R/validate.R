validate <- function(x, labels, ..., sessions = NULL, enroll_size = NULL, test_size = NULL, n_folds = 5,
                     random_state = 0, estimator = c("verifier", "joint_bayesian")) {
  if (missing(labels) || is.null(labels)) refuse("labels is needed: the identity, or source, of each row")
  kind <- c(verifier = "Verifier", joint_bayesian = "JointBayesian")[[match.arg(estimator)]]
  x <- training_table(x)
  coding <- coding_of(column_names(x), ncol(x))
  numbers <- label_numbers(labels, nrow(x), "labels")
  design <- list(
    enroll_size = if (!is.null(enroll_size)) whole_number(enroll_size, 1),
    test_size = if (!is.null(test_size)) whole_number(test_size, 1),
    folds = whole_number(n_folds, 2),
    seed = whole_number(if (is.null(random_state)) draw_seed() else random_state, 0, "random_state")
  )
  options <- c(list(...), if (kind == "Verifier") list(random_state = design$seed))
  require_options(kind, options)
  threads <- thread_count(options[["n_threads"]])
  options <- options[names(options) != "n_threads"]
  trials <- in_core(.Call(
    C_validate, kind, encode(x, coding, "x", NULL, NULL)$values, numbers, label_numbers(sessions, nrow(x), "sessions"),
    if (coding$is_named) modelled_columns(coding) else character(), Map(option_value, options, names(options)),
    design, threads
  ))
  is_target <- trials$sources[, 1] == trials$sources[, 2]
  found <- evaluate(trials$scores, is_target, groups = trials$sources)
  found$scores <- trials$scores
  found$is_target <- is_target
  found$sources <- matrix(as.vector(unlist(labels))[match(trials$sources, numbers)], ncol = 2)
  found
}
