# Multiple imputation, handed to mice.

as_mids <- function(imputer, data, m = 20, seed = NULL, below = NULL, above = NULL) {
  require_model(imputer, "lingauss_table_model", "fit_imputer(), fit_ppca(), fit_fa(), fit_bpca() or fit_mixture()")
  if (!requireNamespace("mice", quietly = TRUE)) refuse("as_mids() needs the package mice")
  m <- whole_number(m, 1)
  table <- rows_to_fill(imputer, data, "data", below, above)
  # mice draws starting values, so it runs under the seed too.
  mids <- with_seed(seed, function(seed) {
    copies <- lapply(drawn_copies(imputer, table, m, seed), as.data.frame)
    where <- matrix(FALSE, nrow(table$x), ncol(table$x), dimnames = list(NULL, names(copies[[1]])))
    where[, table$positions] <- is.na(table$values)
    where <- where & !is.na(copies[[1]])
    long <- do.call(rbind, c(copies[1], copies))
    for (j in seq_along(long)) {
      if (is.character(long[[j]])) long[[j]] <- factor(blank_as_gap(long[[j]]))
      long[[j]][which(where[, j])] <- NA
    }
    long$.imp <- rep(0:m, each = nrow(where))
    long$.id <- rep(attr(copies[[1]], "row.names"), m + 1)
    # mice warns of columns that its own models could not use, and none of those is fitted.
    suppressWarnings(mice::as.mids(long, where = where))
  })
  attr(mids, "seed") <- NULL
  mids$call <- match.call()
  mids
}
