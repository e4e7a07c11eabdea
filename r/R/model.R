# A model is a list of what there is to read, with a handle on the library's own.

new_model <- function(model) {
  # Python writes NaN and Infinity, which JSON lacks.
  options <- gsub('"(\\\\.|[^"\\\\])*+"(*SKIP)(*FAIL)|NaN|-?Infinity', "null", model$options, perl = TRUE)
  model$options <- in_core(.Call(C_parse_options, options))
  model$coding <- coding_of(model$columns, model$n_columns, model$schema)
  model$schema <- NULL
  if (!model$coding$is_named) model["columns"] <- list(NULL)
  switch(model$estimator,
    PPCA = latent_model(model, "lingauss_ppca", "PC"),
    BayesianPCA = latent_model(model, "lingauss_bpca", "PC"),
    FactorAnalysis = latent_model(model, "lingauss_fa", "Factor"),
    MixturePPCA = mixture_model(model),
    Imputer = imputer_model(model),
    JointBayesian = joint_bayesian_model(model),
    Verifier = verifier_model(model),
    Calibrator = of_class(model, "lingauss_calibrator"),
    of_class(model)
  )
}

of_class <- function(model, ...) structure(model, class = c(..., "lingauss_model"))

with_column_names <- function(gaussian, columns, prefix) {
  names(gaussian$mean) <- names(gaussian$noise_variance) <- columns
  dimnames(gaussian$loadings) <- list(columns, sprintf("%s%d", prefix, seq_len(ncol(gaussian$loadings))))
  gaussian
}

latent_model <- function(model, class, prefix) {
  model <- with_column_names(model, model$columns, prefix)
  dimnames(model$components) <- rev(dimnames(model$loadings))
  dimnames(model$standardized_loadings) <- dimnames(model$loadings)
  names(model$communalities) <- model$columns
  model$fit_statistics <- unlist(model$fit_statistics)
  names(model$variance_shares) <- names(model$explained_variance) <- names(model$explained_variance_ratio) <- colnames(model$loadings)
  dimnames(model$factor_correlations) <- rep(list(colnames(model$loadings)), 2)
  names(model$rank_evidence) <- model$ranks
  model$ranks <- NULL
  heywood <- as.integer(model$heywood_columns + 1)
  model$heywood_columns <- stats::setNames(heywood, model$columns[heywood])
  of_class(model, class, "lingauss_latent", "lingauss_table_model")
}

# An object that an earlier release saved has the model, but not all of these figures.
with_latent_figures <- function(model) {
  if (!is.null(model[["communalities"]])) return(model)
  figures <- in_core(.Call(C_latent_fields, model$handle))
  model[names(figures)] <- figures
  latent_model(model, class(model)[1], if (inherits(model, "lingauss_fa")) "Factor" else "PC")
}

mixture_model <- function(model) {
  model$clusters <- lapply(model$clusters, with_column_names, model$columns, "PC")
  of_class(model, "lingauss_mixture", "lingauss_table_model")
}

imputer_model <- function(model) {
  members <- as.data.frame(model$selection$members)
  model$selection$members <- `rownames<-`(members[order(-members$weight), ], NULL)
  errors <- t(model$selection$column_errors)
  if (nrow(errors) == 0) errors <- matrix(NA_real_, model$n_columns, 2)
  model$selection$column_errors <- `dimnames<-`(errors, list(model$columns, c("error", "baseline")))
  model$selection <- c(model$selection, related_facts(model$related, model$coding))
  model$related <- NULL
  of_class(model, "lingauss_imputer", "lingauss_table_model")
}

joint_bayesian_model <- function(model) {
  names(model$mean) <- model$columns
  dimnames(model$between_covariance) <- dimnames(model$within_covariance) <- list(model$columns, model$columns)
  of_class(model, "lingauss_joint_bayesian", "lingauss_scorer")
}

verifier_model <- function(model) {
  names(model$calibration) <- c("slope", "offset")
  if (!is.null(model$bounds)) names(model$bounds) <- c("low", "high")
  if (!is.null(model$suspect_rows)) model$suspect_rows <- as.integer(model$suspect_rows + 1)
  of_class(model, "lingauss_verifier", "lingauss_scorer")
}

require_model <- function(model, class, fits) {
  if (!inherits(model, class)) {
    kind <- if (inherits(model, "lingauss_model")) paste("a", model$estimator) else paste("of class", quoted(class(model)[1]))
    refuse("model is ", kind, "; it must come from ", fits)
  }
}

threads_of <- function(model) thread_count(model[["n_threads"]])

file_path <- function(path) {
  if (!is.character(path) || length(path) != 1 || is.na(path)) refuse("path must be one file name")
  path.expand(path)
}

save_model <- function(model, path) {
  require_model(model, "lingauss_model", "a fit or load_model()")
  in_core(.Call(C_save, model$handle, file_path(path)))
  invisible(model)
}

load_model <- function(path) {
  new_model(in_core(.Call(C_load, file_path(path))))
}

# The free parameters of a Gaussian with d columns and q components, whose rotation is arbitrary.
low_rank_parameters <- function(d, q, noise_by_column) d + d * q - q * (q - 1) / 2 + if (noise_by_column) d else 1

is_standardized <- function(model) {
  isTRUE(model[["standardized"]]) || isTRUE(model$options[["standardize"]]) || identical(model$options[["noise"]], "diagonal")
}

logLik.lingauss_model <- function(object, ...) {
  refuse_dots(...)
  d <- as.double(object$n_columns)
  df <- switch(object$estimator,
    PPCA = ,
    BayesianPCA = low_rank_parameters(d, object$n_components, is_standardized(object)),
    FactorAnalysis = low_rank_parameters(d, object$n_components, TRUE),
    MixturePPCA = {
      each <- low_rank_parameters(d, object$n_components, is_standardized(object))
      length(object$weights) * (each + 1) - 1
    },
    JointBayesian = d + length(object$between_variances) * (length(object$between_variances) + 1),
    refuse("this kind of model has no likelihood of its training data; summary() shows how it did")
  )
  structure(object$log_likelihood, df = df, nobs = object$n_rows, class = "logLik")
}

nobs.lingauss_model <- function(object, ...) object$n_rows
