impute <- function(model, x, return_std = FALSE, below = NULL, above = NULL) {
  require_model(model, "lingauss_table_model", "fit_imputer(), fit_ppca(), fit_fa(), fit_bpca() or fit_mixture()")
  table <- rows_to_fill(model, x, "x", below, above)
  filled <- in_core(.Call(C_impute, model$handle, table, flag(return_std), threads_of(model)))
  values <- with_indicators(with_gaps_filled(table, filled$values), table, model)
  if (return_std) list(values = values, std = numbers_beside(table, filled$std)) else values
}

# For add_indicator: a further column of 0 and 1 for each that had gaps in the fit.
with_indicators <- function(x, table, model) {
  columns <- model$indicated_columns + 1
  if (!length(columns)) return(x)
  flags <- is.na(table$values[, columns, drop = FALSE]) + 0L
  if (!is.null(colnames(x))) colnames(flags) <- paste0("missingindicator_", colnames(x)[table$positions[columns]])
  if (!is.data.frame(x)) return(cbind(x, flags))
  for (k in seq_along(columns)) x[[colnames(flags)[k]]] <- flags[, k]
  x
}

# With an imputer's warning about cells that it does not believe.
rows_to_fill <- function(model, x, name, below, above) {
  table <- rows_for(model, x, name, below, above)
  if (inherits(model, "lingauss_imputer")) in_core(.Call(C_warn_of_outliers, model$handle, table))
  table
}
