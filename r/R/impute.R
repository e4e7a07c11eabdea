impute <- function(model, x, return_std = FALSE, below = NULL, above = NULL) {
  require_model(model, "lingauss_table_model", "fit_imputer(), fit_ppca(), fit_fa(), fit_bpca() or fit_mixture()")
  table <- rows_to_fill(model, x, "x", below, above)
  filled <- in_core(.Call(C_impute, model$handle, table, flag(return_std), threads_of(model)))
  values <- with_gaps_filled(table, filled$values)
  if (return_std) list(values = values, std = numbers_beside(table, filled$std)) else values
}

# With an imputer's warning about cells that it does not believe.
rows_to_fill <- function(model, x, name, below, above) {
  table <- rows_for(model, x, name, below, above)
  cells <- if (inherits(model, "lingauss_imputer")) in_core(.Call(C_outliers, model$handle, table)) + 1
  if (NROW(cells) > 0) {
    warn(
      sprintf("row %.0f, ", cells[1, 1]), describe_column(table$x, table$positions[cells[1, 2]]), " holds ",
      format(table$values[cells[1, , drop = FALSE]], digits = 10), ", which lies far outside the training values",
      if (nrow(cells) > 1) paste(", as do", nrow(cells) - 1, "more"),
      ". Such a cell is kept, and not used to fill others. Check it for a slip of units or a code for a missing value."
    )
  }
  table
}
