require_scorer <- function(model) require_model(model, "lingauss_scorer", "fit_verifier() or fit_joint_bayesian()")

score_pairs <- function(model, a, b, bounded = FALSE) {
  require_scorer(model)
  first <- rows_for(model, a, "a")
  second <- rows_for(model, b, "b")
  by_row(first, in_core(
    .Call(C_score_pairs, model$handle, first$values, second$values, flag(bounded), threads_of(model))
  ))
}

score_matrix <- function(model, enroll, test, enroll_labels = NULL, test_labels = NULL, enroll_counts = NULL,
                         cohort = NULL, cohort_nearest = 300, enroll_sessions = NULL, test_sessions = NULL,
                         bounded = FALSE) {
  require_scorer(model)
  first <- side_of(model, enroll, "enroll", enroll_labels, enroll_sessions, enroll_counts)
  second <- side_of(model, test, "test", test_labels, test_sessions)
  members <- if (!is.null(cohort)) side_of(model, cohort, "cohort")
  nearest <- whole_number(cohort_nearest, 2)
  scores <- in_core(
    .Call(C_score_matrix, model$handle, first, second, members, nearest, flag(bounded), threads_of(model))
  )
  if (!is.null(first$set_names) || !is.null(second$set_names)) dimnames(scores) <- list(first$set_names, second$set_names)
  scores
}

# Rows that share a label are one set.
side_of <- function(model, x, name, labels = NULL, sessions = NULL, counts = NULL) {
  table <- rows_for(model, x, name)
  n_rows <- nrow(table$values)
  sets <- label_numbers(labels, n_rows, paste0(name, "_labels"))
  sessions <- label_numbers(sessions, n_rows, paste0(name, "_sessions"))
  if (!is.null(counts)) {
    if (!length(counts) %in% c(1, n_rows)) refuse("enroll_counts must be one number, or one for each row")
    counts <- rep_len(as.double(vapply(counts, whole_number, 0L, 1, "each of enroll_counts")), n_rows)
  }
  set_names <- if (is.null(labels)) row_names(table$x) else as.character(unique(unlist(labels)))
  list(name = name, values = table$values, sets = sets, sessions = sessions, counts = counts, set_names = set_names)
}

explain <- function(model, enroll, test, enroll_sessions = NULL, test_sessions = NULL) {
  require_scorer(model)
  first <- rows_for(model, enroll, "enroll")
  second <- rows_for(model, test, "test")
  enroll_sessions <- label_numbers(enroll_sessions, nrow(first$values), "enroll_sessions")
  test_sessions <- label_numbers(test_sessions, nrow(second$values), "test_sessions")
  found <- in_core(
    .Call(C_explain, model$handle, first$values, enroll_sessions, second$values, test_sessions, threads_of(model))
  )
  named <- function(part) {
    part$rows <- part$rows + 1
    names(part$contributions) <- model$columns
    part$enroll_p_values <- by_row(first, part$enroll_p_values)
    names(part$test_p_values) <- row_names(second$x)[part$rows]
    part$groups <- lapply(part$groups, named)
    structure(part, class = "lingauss_explanation")
  }
  named(found)
}
