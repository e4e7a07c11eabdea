predict.lingauss_latent <- function(object, newdata,
                                    type = c("scores", "reconstruction", "log_density", "interval", "diagnosis"),
                                    level = 0.95, ..., below = NULL, above = NULL) {
  refuse_dots(...)
  type <- match.arg(type)
  table <- rows_for(object, newdata, "newdata", below, above)
  scores <- function() in_core(.Call(C_latent_scores, object$handle, table, threads_of(object)))
  switch(type,
    scores = by_row(table, scores(), colnames(object$loadings)),
    reconstruction = {
      by_row(table, in_core(.Call(C_reconstruct, object$handle, scores(), threads_of(object))), object$columns)
    },
    log_density = log_density(object, table),
    interval = intervals(object, table, level),
    diagnosis = {
      found <- in_core(.Call(C_diagnose, object$handle, table, threads_of(object)))
      lapply(found, by_row, table = table, columns = object$columns)
    }
  )
}

predict.lingauss_mixture <- function(object, newdata, type = c("cluster", "probabilities", "log_density"), ...) {
  refuse_dots(...)
  type <- match.arg(type)
  table <- rows_for(object, newdata, "newdata")
  if (type == "log_density") return(log_density(object, table))
  probabilities <- in_core(.Call(C_probabilities, object$handle, table, threads_of(object)))
  if (type == "cluster") return(by_row(table, max.col(probabilities, "first")))
  by_row(table, probabilities, seq_along(object$weights))
}

predict.lingauss_imputer <- function(object, newdata, type = c("fill", "interval"), level = 0.95, ...,
                                     below = NULL, above = NULL) {
  refuse_dots(...)
  if (match.arg(type) == "fill") return(impute(object, newdata, below = below, above = above))
  intervals(object, rows_to_fill(object, newdata, "newdata", below, above), level)
}

predict.lingauss_scorer <- function(object, newdata, type = c("coordinates", "typicality"), ...) {
  refuse_dots(...)
  type <- match.arg(type)
  table <- rows_for(object, newdata, "newdata")
  by_row(table, in_core(switch(type,
    coordinates = .Call(C_coordinates, object$handle, table$values, threads_of(object)),
    typicality = .Call(C_typicality, object$handle, table$values, threads_of(object))
  )))
}

predict.lingauss_calibrator <- function(object, newdata, quality = NULL, bounded = FALSE, ...) {
  refuse_dots(...)
  # A plain vector is one column here: a score for each trial.
  by_trial <- function(x, name, fitted) {
    x <- as_table(if (is.null(dim(x))) matrix(x, dimnames = list(names(x), NULL)) else x, name)
    is_named <- length(fitted) > 0 && all(nzchar(fitted)) && !anyDuplicated(fitted)
    encode(x, if (is_named) coding_of(fitted, length(fitted)) else coding_of(NULL, ncol(x)), name)
  }
  is_system <- seq_along(object$columns) <= in_core(.Call(C_calibrator_systems, object$handle))
  scores <- by_trial(newdata, "newdata", object$columns[is_system])
  quality <- if (!is.null(quality)) by_trial(quality, "quality", object$columns[!is_system])$values
  by_row(scores, in_core(
    .Call(C_calibrate, object$handle, scores$values, quality, flag(bounded), threads_of(object))
  ))
}

intervals <- function(model, table, level) {
  ends <- in_core(.Call(C_interval, model$handle, table, real_number(level), threads_of(model)))
  lapply(ends, numbers_beside, table = table)
}

log_density <- function(model, table) {
  by_row(table, in_core(.Call(C_log_density, model$handle, table, threads_of(model))))
}
