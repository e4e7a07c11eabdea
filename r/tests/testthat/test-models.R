data <- identities()
x <- replace(data$x, c(1, 400), NA)
models <- list(
  fit_ppca(x, 2), fit_ppca(x, 0), fit_fa(x, 1), fit_bpca(x), fit_mixture(x, n_clusters = 2, n_components = 1),
  fit_imputer(x), fit_joint_bayesian(x, data$labels), fit_verifier(x, data$labels)
)

test_that("every model survives saveRDS and its own file", {
  path <- tempfile()
  for (model in models) {
    saveRDS(model, path)
    restored <- readRDS(path)
    gc()
    expect_identical(predict(restored, x), predict(model, x))
    save_model(readRDS(path), path)
    loaded <- load_model(path)
    expect_identical(predict(loaded, x), predict(model, x))
    expect_identical(loaded[names(loaded) != "handle"], model[names(model) != "handle"])
  }
  writeBin(utils::head(readBin(path, "raw", 1e6), -1), path)
  expect_error(load_model(path), basename(path), class = "lingauss_error")
})

test_that("every model and result prints and plots", {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  for (model in models) expect_output(print(summary(model)), "columns +5")
  for (model in models[-2]) expect_silent(plot(model, main = "A title"))
  explained <- explain(models[[8]], x[1:2, ], x[3, ])
  expect_output(print(explained), "largest contributions +[a-e] ")
  expect_silent(plot(explained))
  found <- evaluate(c(1, 3, 4, -1, 0, 2), c(1, 1, 1, 0, 0, 0))
  expect_output(print(found), "EER +16.7%")
  for (type in c("det", "tippett")) expect_silent(plot(found, type))
})
