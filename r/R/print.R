TITLES <- c(
  PPCA = "Probabilistic PCA", BayesianPCA = "Bayesian PCA", FactorAnalysis = "Factor analysis",
  MixturePPCA = "Mixture of low-rank Gaussians", JointBayesian = "Joint Bayesian (two-covariance PLDA)"
)

figure <- function(value) format(value, digits = 3, trim = TRUE)

percent <- function(share) paste0(figure(100 * share), "%")

count <- function(number) formatC(number, format = "f", digits = 0, big.mark = ",")

# `facts` is a named character vector.
print_facts <- function(title, facts) cat(title, paste0("  ", format(names(facts)), "  ", facts), sep = "\n")

related_fact <- function(name, gain) {
  if (!is.null(name)) paste0(quoted(name), ", which lowers the error by ", percent(max(gain, 0)))
}

curve_fact <- function(curve) {
  if (is.null(curve)) return(NULL)
  evidence <- if (!is.null(curve$rank_correlation)) paste("; rank correlation", figure(curve$rank_correlation))
  paste0("centre ", figure(curve$centre), ", width ", figure(curve$width), if (isTRUE(curve$in_log2)) " in log2", evidence)
}

imputer_facts <- function(model) {
  chosen <- model$selection
  c(
    categorical = if (length(model$coding$categories) && model$coding$is_named) quoted(names(model$coding$categories)),
    `passed through` = if (length(model$coding$passed)) quoted(model$coding$passed),
    groups = related_fact(chosen[["groups"]], chosen$group_gain),
    time = related_fact(chosen[["time"]], chosen$time_gain),
    `held-out error` = if (!is.na(chosen$error)) {
      paste(figure(chosen$error), "standard deviations; the column means have", figure(chosen$mean_error))
    },
    `wrong categories` = if (!is.na(chosen$category_error)) {
      paste0(percent(chosen$category_error), "; the commonest have ", percent(chosen$mode_error))
    }
  )
}

latent_facts <- function(model) {
  fit <- as.list(model[["fit_statistics"]])
  c(
    `variance explained` = percent(sum(model$variance_shares)),
    `chi-square` = if (length(fit)) paste0(figure(fit$chi_square), " on ", fit$df, " df, p = ", figure(fit$p_value)),
    `RMSEA, TLI, KMO` = if (length(fit)) paste(vapply(fit[c("rmsea", "tli", "kmo")], figure, ""), collapse = ", ")
  )
}

verifier_facts <- function(model) {
  chosen <- model$selection
  if (is.null(chosen) || is.na(chosen$eer)) return(NULL)
  c(
    `held-out EER` = paste0(percent(chosen$eer), "; the cosine has ", percent(chosen$cosine_eer)),
    `held-out Cllr` = if (!is.na(chosen$cllr)) figure(chosen$cllr),
    `bounds (ln LR)` = if (!is.null(model$bounds)) paste(figure(model$bounds), collapse = " to ")
  )
}

print.lingauss_model <- function(x, ...) {
  has_likelihood <- x$estimator %in% names(TITLES)
  print_facts(if (has_likelihood) TITLES[[x$estimator]] else x$estimator, c(
    rows = if (x$n_rows > 0) count(x$n_rows),
    columns = count(x$n_columns),
    identities = if (x$n_identities > 0) count(x$n_identities),
    clusters = if (inherits(x, "lingauss_mixture")) length(x$weights),
    components = x[["n_components"]],
    standardised = if (is_standardized(x) && x$estimator %in% c("PPCA", "BayesianPCA", "MixturePPCA")) "yes",
    if (inherits(x, "lingauss_latent")) latent_facts(with_latent_figures(x)),
    `log-likelihood` = if (has_likelihood && !is.na(x$log_likelihood)) format(x$log_likelihood),
    `detection curve` = curve_fact(x$detection_curve),
    converged = if (!x$converged) paste("no, after", x$n_iter, "iterations"),
    switch(x$estimator, Imputer = imputer_facts(x), Verifier = verifier_facts(x))
  ))
  invisible(x)
}

latent_tables <- function(model) {
  share <- model$variance_shares
  total <- if (model$standardized) sum(model$noise_variance > 0) else sum(model$loadings^2, model$noise_variance)
  correlations <- model$factor_correlations
  communality <- model$communalities
  list(
    importance = rbind(variance = share * total, share = share, cumulative = cumsum(share)),
    loadings = cbind(model$standardized_loadings, communality, uniqueness = 1 - communality),
    factor_correlations = if (any(correlations != diag(nrow(correlations)))) correlations
  )
}

summary.lingauss_model <- function(object, ...) {
  tables <- switch(object$estimator,
    PPCA = ,
    BayesianPCA = ,
    FactorAnalysis = latent_tables(with_latent_figures(object)),
    MixturePPCA = list(clusters = cbind(weight = object$weights, do.call(rbind, lapply(object$clusters, `[[`, "mean")))),
    Imputer = object$selection[c("members", "column_errors")],
    JointBayesian = object["between_variances"],
    Verifier = list(choices = noquote(vapply(object$selection$choices, deparse, "")), calibration = object$calibration)
  )
  structure(c(list(model = object), tables[lengths(tables) > 0]), class = "summary.lingauss_model")
}

print.summary.lingauss_model <- function(x, digits = 3, ...) {
  print(x$model)
  for (name in setdiff(names(x), "model")) {
    cat("\n", gsub("_", " ", name), ":\n", sep = "")
    print(x[[name]], digits = digits, ...)
  }
  for (message in x$model$warnings) cat("", strwrap(paste("Warning:", message), exdent = 2), sep = "\n")
  invisible(x)
}

print.lingauss_evaluation <- function(x, ...) {
  print_facts(paste("Evaluation of", count(x$n_targets), "target and", count(x$n_nontargets), "non-target trials"), c(
    EER = percent(x$eer),
    Cllr = paste0(figure(x$cllr), "; at best ", figure(x$min_cllr)),
    DCF = paste0(figure(x$act_dcf), "; at best ", figure(x$min_dcf), ", with p_target = ", x$p_target),
    misleading = paste(percent(x$misleading[[1]]), "of targets,", percent(x$misleading[[2]]), "of non-targets"),
    `bounds (ln LR)` = paste(figure(x$bounds), collapse = " to ")
  ))
  invisible(x)
}

summary.lingauss_evaluation <- function(object, ...) {
  figures <- cbind(estimate = unlist(object[c("eer", "min_dcf", "act_dcf", "cllr", "min_cllr")]))
  if (is.null(object$trials)) figures else cbind(figures, stats::confint(object, rownames(figures), ...))
}

print.lingauss_explanation <- function(x, ...) {
  if (length(x$groups) > 1) {
    cat("The test rows are not of one source, so", length(x$groups), "groups of them were compared.\n")
    for (group in x$groups[order(-vapply(x$groups, `[[`, 0, "score"))]) {
      cat("\nRows ", paste(group$rows, collapse = ", "), "\n", sep = "")
      print(group)
    }
    return(invisible(x))
  }
  weights <- named_contributions(x)
  largest <- utils::head(weights[order(-abs(weights))], 5)
  p_values <- c(enroll = x$enroll_homogeneity, test = x$test_homogeneity)
  p_values <- p_values[!is.na(p_values)]
  listed <- function(values) paste(names(values), vapply(values, figure, ""), collapse = ", ")
  print_facts("Likelihood ratio that the two sets have one source, in natural logarithms", c(
    score = paste0(figure(x$score), " (log10: ", figure(x$score / log(10)), ")"),
    bounded = if (!is.na(x$bounded_score)) figure(x$bounded_score),
    uncalibrated = paste0(figure(x$raw_score), ": similarity ", figure(x$similarity), ", less typicality ", figure(x$typicality)),
    `largest contributions` = if (length(largest)) listed(largest),
    `homogeneity (p)` = if (length(p_values)) listed(p_values),
    `least ordinary row (p)` = figure(min(x$enroll_p_values, x$test_p_values))
  ))
  for (caution in x$cautions) cat("", strwrap(paste("Caution:", caution), exdent = 2), sep = "\n")
  invisible(x)
}

named_contributions <- function(explanation) {
  weights <- explanation$contributions
  if (is.null(names(weights))) names(weights) <- paste("column", seq_along(weights))
  weights[!is.na(weights)]
}
