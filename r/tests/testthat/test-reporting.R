test_that("a factor analysis reports what psych does, from rows or from their correlations", {
  skip_if_not_installed("psych")
  items <- stats::na.omit(psych::bfi[1:25])
  theirs <- psych::fa(items, 5, fm = "ml", rotate = "none")
  wanted <- c(theirs$STATISTIC, theirs$dof, theirs$RMSEA[[1]], theirs$TLI, psych::KMO(items)$MSA)
  for (model in list(fit_fa(items, 5), fit_fa(cor(items), 5, n_observations = nrow(items)))) {
    expect_equal(unname(model$fit_statistics[c("chi_square", "df", "rmsea", "tli", "kmo")] / wanted), rep(1, 5), tolerance = 1e-5)
    expect_equal(model$communalities, theirs$communality, tolerance = 1e-3)
    expect_equal(abs(c(model$standardized_loadings)), abs(c(theirs$loadings)), tolerance = 1e-3)
    expect_equal(unname(model$variance_shares), unname(theirs$Vaccounted["Proportion Var", ]), tolerance = 1e-3)
    expect_equal(model$eigenvalues, theirs$e.values)
  }
  expect_output(print(model), "1491 on 185 df")
  expect_error(fit_fa(cor(items), 5), "n_observations")
})

test_that("mixed units are standardised as prcomp would, and a total is refused", {
  expect_warning(model <- fit_ppca(USArrests, 2), "were standardised")
  theirs <- summary(prcomp(USArrests, scale. = TRUE))
  expect_equal(unname(summary(model)$importance["variance", ]), theirs$sdev[1:2]^2)
  expect_equal(attr(logLik(model), "df"), 4 + 7 + 4)
  expect_error(fit_ppca(rbind(USArrests, colSums(USArrests)), 2), "row 51 holds the totals")
})

test_that("each plot of a latent model is drawn, also for an object without the newer figures", {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  model <- fit_ppca(iris[1:4], 2)
  older <- model
  older[c("communalities", "variance_shares", "standardized_loadings", "standardized", "eigenvalues")] <- NULL
  expect_equal(summary(older)$loadings, summary(model)$loadings)
  plot(older)
  expect_gt(graphics::par("usr")[2], 4)
  expect_silent(plot(model, "loadings"))
  for (color in list(NULL, "Species", iris$Sepal.Length)) plot(model, "scores", iris, color)
  expect_gt(graphics::par("usr")[2], 2.4)
  expect_error(plot(model, "scores", iris, 1:2), "a value for each row")
  spectra <- outer(sin(1:50), dnorm(1:30, 15, 5)) + 0.01 * matrix(cos((1:1500)^2), 50)
  colnames(spectra) <- paste0("nm", seq(1100, by = 2, length.out = 30))
  plot(fit_ppca(spectra, 1, standardize = FALSE), "loadings")
  expect_gt(graphics::par("usr")[1], 1000)
})
