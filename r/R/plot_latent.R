# Fewer columns than this are no curve, and more groups cannot be told apart by colour.
LEAST_CURVE_POINTS <- 20
MOST_GROUPS <- 12
MOST_COMPONENTS_DRAWN <- 4

plot.lingauss_latent <- function(x, type = c("scree", "loadings", "scores"), newdata, color = NULL, ...) {
  type <- match.arg(type)
  model <- with_latent_figures(x)
  if (model$n_components == 0 && (type != "scree" || !length(model$eigenvalues))) refuse("the model has no components to plot")
  switch(type,
    scree = plot_scree(model, ...),
    loadings = plot_loadings(model, ...),
    scores = plot_scores(model, newdata, color, ...)
  )
  invisible(x)
}

with_share <- function(model, k) paste0(colnames(model$loadings)[k], " (", vapply(model$variance_shares[k], percent, ""), ")")

plot_scree <- function(model, ...) {
  values <- model$eigenvalues
  if (!length(values)) return(draw(graphics::barplot, list(height = model$variance_shares, ylab = "Share of the variance"), ...))
  values <- values[values > 1e-14 * values[1]]
  rank <- model$n_components
  is_steep <- values[1] > 100 * values[min(rank + 1, length(values))]
  draw(graphics::plot, list(
    x = seq_along(values), y = values, type = "b", pch = ifelse(seq_along(values) <= rank, 19, 1), xlab = "Number",
    log = paste0(if (length(values) > 60) "x", if (is_steep) "y", ""),
    ylab = paste("Eigenvalue of the", if (model$standardized) "correlations" else "covariance")
  ), ...)
  graphics::abline(v = rank + 0.5, lty = 3)
  if (model$standardized) graphics::abline(h = 1, lty = 2, col = "grey60")
  graphics::legend("topright", paste("Kept:", rank), lty = 3, bty = "n")
}

# The numbers in the columns' names, if they rise or fall throughout. A mere count needs smooth loadings.
wavelengths <- function(model) {
  names <- if (is.null(model$columns)) seq_len(model$n_columns) else model$columns
  places <- suppressWarnings(as.numeric(gsub("^[^0-9]*|([^0-9]*|\\s*cm-1)$", "", names)))
  steps <- diff(places)
  if (length(places) < LEAST_CURVE_POINTS || anyNA(places) || !(all(steps > 0) || all(steps < 0))) return(NULL)
  first <- model$loadings[, 1]
  if (stats::median(abs(steps)) != 1 || sum(diff(first)^2) < 0.05 * sum(first^2)) places
}

plot_loadings <- function(model, ...) {
  shown <- seq_len(min(model$n_components, MOST_COMPONENTS_DRAWN))
  colors <- grDevices::palette.colors()[shown + 1]
  places <- wavelengths(model)
  is_axes <- !is.null(places) && !model$standardized
  values <- (if (is_axes) t(model$components) else model$standardized_loadings)[, shown, drop = FALSE]
  label <- if (is_axes) "Loading, of length 1" else "Standardised loading"
  if (is.null(places)) {
    if (is.null(rownames(values))) rownames(values) <- paste("column", seq_len(nrow(values)))
    return(draw_bars(values, apply(abs(values), 1, max), list(
      col = colors, border = NA, xlab = label, legend.text = colnames(values),
      args.legend = list(x = "bottom", inset = c(0, 1), horiz = TRUE, bty = "n", xpd = TRUE)
    ), ...))
  }
  draw(graphics::matplot, list(
    x = places, y = values, type = "l", lty = 1, col = colors, xlim = places[c(1, length(places))],
    xlab = if (is.null(model$columns)) "Column" else "Number in the column's name", ylab = label
  ), ...)
  graphics::abline(h = 0, col = "grey60")
  graphics::legend("bottom", with_share(model, shown), inset = c(0, 1), col = colors, lty = 1, ncol = 2, bty = "n", xpd = TRUE)
}

plot_scores <- function(model, newdata, color, ...) {
  scores <- as.matrix(stats::predict(model, newdata))
  limit <- in_core(.Call(C_score_limit, model$handle, 0.95))
  if (is.character(color) && length(color) == 1 && color %in% colnames(newdata)) color <- as.data.frame(newdata)[[color]]
  if (!is.null(color) && length(color) != nrow(scores)) refuse("color must name a column of newdata, or have a value for each row")
  is_measured <- is.numeric(color) && length(unique(color)) > MOST_GROUPS
  groups <- if (is_measured) cut(color, pretty(color), include.lowest = TRUE) else factor(if (is.null(color)) rep("", nrow(scores)) else color)
  palette <- grDevices::hcl.colors(nlevels(groups), if (is_measured) "viridis" else "Dark 3")
  is_plane <- ncol(limit) == 2
  across <- if (is_plane) scores[, 1] else seq_len(nrow(scores))
  up <- ncol(limit)
  draw(graphics::plot, list(
    x = across, y = scores[, up], pch = 20, col = ifelse(is.na(groups), "grey75", palette[groups]),
    xlim = range(across, if (is_plane) limit[, 1]), ylim = range(scores[, up], limit[, up]),
    xlab = if (is_plane) with_share(model, 1) else "Row", ylab = with_share(model, up)
  ), ...)
  if (is_plane) graphics::lines(limit, lty = 2) else graphics::abline(h = limit, lty = 2)
  if (!is.null(color) && nlevels(groups) <= MOST_GROUPS) graphics::legend("topright", levels(groups), col = palette, pch = 20, bty = "n")
}
