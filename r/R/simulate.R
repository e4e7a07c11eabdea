# As stats::simulate() has it: a given seed leaves the session's generator as it was, and the result records the seed.
with_seed <- function(seed, draw) {
  if (!exists(".Random.seed", globalenv(), inherits = FALSE)) stats::runif(1)
  state <- get(".Random.seed", globalenv())
  if (is.null(seed)) return(structure(draw(draw_seed()), seed = state))
  session <- globalenv()
  on.exit(session[[".Random.seed"]] <- state)
  set.seed(seed)
  structure(draw(draw_seed()), seed = structure(seed, kind = as.list(RNGkind())))
}

as_samples <- function(model, values) as.data.frame(`colnames<-`(values, model$columns))

simulate.lingauss_table_model <- function(object, nsim = 1, seed = NULL, newdata = NULL, ...,
                                          below = NULL, above = NULL) {
  refuse_dots(...)
  nsim <- whole_number(nsim, 1)
  if (is.null(newdata)) {
    if (inherits(object, "lingauss_imputer")) refuse("newdata is needed: an imputer draws the gaps of a table")
    return(with_seed(seed, function(seed) {
      as_samples(object, in_core(.Call(C_sample, object$handle, nsim, seed, threads_of(object))))
    }))
  }
  table <- rows_to_fill(object, newdata, "newdata", below, above)
  with_seed(seed, function(seed) drawn_copies(object, table, nsim, seed))
}

drawn_copies <- function(model, table, count, seed) {
  n_rows <- nrow(table$values)
  drawn <- in_core(.Call(C_sample_missing, model$handle, table, count, seed, threads_of(model)))
  lapply(seq_len(count) - 1, function(k) with_gaps_filled(table, drawn[k * n_rows + seq_len(n_rows), , drop = FALSE]))
}

simulate.lingauss_joint_bayesian <- function(object, nsim = 1, seed = NULL, n_per_identity = 1, ...) {
  refuse_dots(...)
  nsim <- whole_number(nsim, 1)
  n_per_identity <- whole_number(n_per_identity, 1)
  with_seed(seed, function(seed) {
    drawn <- in_core(.Call(C_sample_identities, object$handle, nsim, n_per_identity, seed))
    cbind(identity = factor(as.integer(drawn$labels + 1)), as_samples(object, drawn$values))
  })
}
