# More bars than this cannot be labelled, so the largest are shown.
MOST_BARS <- 30

# The caller's graphical parameters replace ours.
draw <- function(plotter, ours, ...) do.call(plotter, utils::modifyList(ours, list(...)))

# A bar for each row, with its name beside it.
draw_bars <- function(values, sizes, ours, ...) {
  values <- values[rev(utils::head(order(-sizes), MOST_BARS)), , drop = FALSE]
  room <- min(max(graphics::strwidth(rownames(values), "inches")) + 0.4, graphics::par("fin")[1] / 2)
  before <- graphics::par(mai = replace(graphics::par("mai"), 2, room))
  on.exit(graphics::par(before))
  draw(graphics::barplot, c(list(height = t(values), beside = TRUE, horiz = TRUE, las = 1), ours), ...)
}

plot.lingauss_mixture <- function(x, ...) {
  means <- do.call(cbind, lapply(x$clusters, `[[`, "mean"))
  ours <- list(x = means, type = "b", lty = 1, xaxt = "n", xlab = "Column", ylab = "Mean of each cluster")
  draw(graphics::matplot, ours, ...)
  graphics::axis(1, seq_len(nrow(means)), if (is.null(x$columns)) TRUE else x$columns)
  invisible(x)
}

plot.lingauss_imputer <- function(x, ...) {
  errors <- x$selection$column_errors
  if (is.null(rownames(errors))) rownames(errors) <- paste("column", seq_len(nrow(errors)))
  errors <- errors[!is.na(errors[, "error"]), c("baseline", "error"), drop = FALSE]
  if (nrow(errors) == 0) refuse("no cells were held out, so there are no errors to plot")
  draw_bars(errors, errors[, "error"], list(
    col = c("grey85", "grey30"), xlab = "Held-out error: standard deviations, or share of categories",
    legend.text = c("mean or commonest", "imputer"),
    args.legend = list(x = "bottom", inset = c(0, 1), horiz = TRUE, bty = "n", xpd = TRUE)
  ), ...)
  invisible(x)
}

plot.lingauss_scorer <- function(x, ...) {
  ours <- list(
    type = "h", ylim = c(0, max(x$between_variances)), xlab = "Direction",
    ylab = "Variance between identities, over that within"
  )
  draw(graphics::plot, c(list(x = x$between_variances), ours), ...)
  invisible(x)
}

plot.lingauss_explanation <- function(x, ...) {
  weights <- named_contributions(x)
  if (length(weights) == 0) refuse("this verifier takes no gaps, so its columns have no contributions")
  draw_bars(cbind(weights), abs(weights), list(
    col = "grey50", space = c(0, 0.2), xlab = "Contribution to the log-likelihood ratio"
  ), ...)
  invisible(x)
}

plot.lingauss_evaluation <- function(x, type = c("det", "tippett"), ...) {
  roc <- x$roc
  if (isFALSE(x$higher_is_same)) roc$threshold <- -roc$threshold
  if (match.arg(type) == "det") plot_det(roc, ...) else plot_tippett(roc, ...)
  invisible(x)
}

plot_det <- function(roc, ...) {
  rates <- c(0.001, 0.01, 0.05, 0.2, 0.5)
  # A rate of 0 or 1 lies infinitely far out, and its line must still run off the edge.
  probit <- function(rate) pmin(pmax(stats::qnorm(rate), -10), 10)
  draw(graphics::plot, list(
    x = probit(roc$false_alarm), y = probit(roc$miss), type = "l", axes = FALSE, frame.plot = TRUE,
    xlim = probit(range(rates)), ylim = probit(range(rates)), xlab = "False alarms (%)", ylab = "Misses (%)"
  ), ...)
  for (side in 1:2) graphics::axis(side, probit(rates), 100 * rates)
}

plot_tippett <- function(roc, ...) {
  roc <- roc[is.finite(roc$threshold), ]
  draw(graphics::matplot, list(
    x = roc$threshold / log(10), y = cbind(1 - roc$miss, roc$false_alarm), type = "S", lty = 1:2, col = 1,
    xlab = "log10 likelihood ratio", ylab = "Share of trials at or above"
  ), ...)
  graphics::abline(v = 0, col = "grey70")
  graphics::legend("bottomleft", c("same source", "different sources"), lty = 1:2, bty = "n")
}
