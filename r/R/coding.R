# A table's columns on their way to the library's schema, which decides their kinds and numbers their categories.

# Without names, columns go by their positions from 0. `schema` is the library's, as JSON.
coding_of <- function(names, n_columns, schema = "{}") {
  facts <- in_core(.Call(C_parse_options, schema))
  is_named <- length(names) > 0
  inputs <- if (is_named) names else as.character(seq_len(n_columns) - 1L)
  list(
    is_named = is_named,
    inputs = if (length(facts[["inputs"]])) as.character(facts[["inputs"]]) else inputs,
    categories = as.list(facts[["categories"]]),
    passed = as.character(facts[["passed"]]),
    keys = facts[["keys"]],
    gap_codes = vapply(facts[["gap_codes"]], as.double, 0)
  )
}

modelled_columns <- function(coding) coding$inputs[!coding$inputs %in% coding$passed]

is_text <- function(cells) (is.character(cells) || is.factor(cells)) && is.null(dim(cells))

# A level that is NA, as addNA() makes, is a category and no gap.
level_names <- function(cells) replace(levels(cells), is.na(levels(cells)), "<NA>")

# Flags, numbers or text, with no class. What SPSS calls user-missing is NA, whether or not haven is loaded.
plain_cells <- function(cells) {
  if (is.factor(cells)) return(level_names(cells)[as.integer(cells)])
  if (inherits(cells, "integer64")) {
    loadNamespace("bit64")
    return(as.character(cells))
  }
  if (!inherits(cells, "haven_labelled")) return(as.vector(cells))
  values <- as.vector(unclass(cells))
  ends <- attr(cells, "na_range")
  values[values %in% attr(cells, "na_values")] <- NA
  if (length(ends)) values[which(values >= ends[1] & values <= ends[2])] <- NA
  values
}

# The column with `values` in its `rows`. Integers become doubles if they must, but for 64-bit ones.
with_values <- function(cells, rows, values) {
  if (is.integer(cells) && is.double(values) && all(values == round(values) & abs(values) <= .Machine$integer.max)) {
    values <- as.integer(values)
  }
  if (inherits(cells, "integer64")) {
    values <- bit64::as.integer64(if (is.double(values)) round(values) else values)
  } else if (inherits(cells, "haven_labelled")) {
    own <- attributes(cells)
    cells <- replace(as.vector(unclass(cells)), rows, values)
    # Labels have the type of their values, which the class names too.
    for (name in intersect(c("labels", "na_values"), names(own))) storage.mode(own[[name]]) <- typeof(cells)
    own$class[own$class == "integer"] <- typeof(cells)
    return(`attributes<-`(cells, own))
  }
  cells[rows] <- values
  cells
}

# The distinct cells in order of first appearance, and each row's place among them.
tally <- function(cells) {
  cells <- plain_cells(cells)
  distinct <- unique(cells[!is.na(cells)])
  places <- match(cells, distinct)
  if (is.character(distinct)) distinct <- iconv(enc2utf8(distinct), "UTF-8", "UTF-8", sub = "byte")
  list(distinct = distinct, places = places)
}

# The column in its own type and spelling, with `categories` in its `rows`. `numbers` are all its cells' numbers, and
# a model from the command line knows its categories only as text.
with_categories <- function(cells, rows, numbers, categories) {
  alike <- match(numbers[rows], replace(numbers, rows, NA))
  values <- plain_cells(cells)[alike]
  if (anyNA(alike)) {
    new <- vapply(categories, format, "", digits = if (is_text(cells)) 15 else 17, scientific = FALSE)
    if (!is_text(cells)) new <- utils::type.convert(new, as.is = TRUE, na.strings = character(), numerals = "no.loss")
    values[is.na(alike)] <- new[numbers[rows[is.na(alike)]] + 1]
  }
  if (!is.factor(cells)) return(with_values(cells, rows, values))
  attr(cells, "levels") <- c(levels(cells), setdiff(values, level_names(cells)))
  `attributes<-`(replace(as.integer(cells), rows, match(values, level_names(cells))), attributes(cells))
}

asked_positions <- function(x, categorical) {
  if (is.null(categorical) || identical(categorical, "auto")) return(integer())
  if (!is.character(categorical) && !is.numeric(categorical)) {
    refuse("categorical must be 'auto', or columns' names or positions")
  }
  positions <- match(categorical, if (is.character(categorical)) colnames(x) else seq_len(ncol(x)))
  if (anyNA(positions)) {
    refuse("categorical names ", quoted(categorical[is.na(positions)]), ", which is not among the columns")
  }
  positions
}

# In the order of ColumnCells::Type, in table_schema.h.
COLUMN_TYPES <- c("cells", "factor", "asked", "other", "ordered")

# Text of numbers and of cells such as <0.5, as its `values` and the limits that its gaps lie `below` and `above`.
# NULL for any other column.
read_limit_cells <- function(cells) {
  if (!is.character(cells) || !is.null(dim(cells)) || !any(grepl("^\\s*[<>]", cells, useBytes = TRUE))) return(NULL)
  text <- blank_as_gap(cells)
  numbers <- suppressWarnings(as.numeric(sub("^\\s*[<>]=?", "", text, useBytes = TRUE)))
  if (any(is.na(numbers) != is.na(text))) return(NULL)
  is_below <- grepl("<", text, fixed = TRUE)
  is_above <- grepl(">", text, fixed = TRUE)
  list(
    values = replace(numbers, is_below | is_above, NA),
    below = replace(numbers, !is_below, NA), above = replace(numbers, !is_above, NA)
  )
}

column_type <- function(cells) {
  # Numbers that all have labels are codes. On a scale with only its ends labelled, they are numbers.
  labels <- if (inherits(cells, "haven_labelled")) attr(cells, "labels")
  if (length(labels) && all(plain_cells(cells) %in% c(labels, NA))) return("factor")
  # read.csv() takes an empty column for flags.
  if (holds_numbers(cells)) return(if (is.logical(cells) && !all(is.na(cells))) "cells" else "numbers")
  if (is.ordered(cells)) return("ordered")
  if (!is.null(read_limit_cells(cells))) return("numbers")
  if (!is_text(cells)) "other" else if (is.factor(cells)) "factor" else "cells"
}

learn_schema <- function(x, asked, groups = NULL, time = NULL) {
  types <- if (is.matrix(x)) rep("numbers", ncol(x)) else vapply(as.list(x), column_type, "")
  types[asked[types[asked] != "ordered"]] <- "asked"
  columns <- lapply(unname(which(types != "numbers")), function(j) {
    found <- tally(switch(types[j], other = logical(), ordered = level_names(x[[j]]), column_of(x, j)))
    counts <- as.double(tabulate(found$places, length(found$distinct)))
    list(j - 1L, match(types[j], COLUMN_TYPES) - 1L, found$distinct, counts, sum(is.na(found$places)))
  })
  inputs <- coding_of(column_names(x), ncol(x))$inputs
  if (!all(nzchar(inputs[!types %in% c("numbers", "other")]))) refuse("a column of categories needs a name")
  in_core(.Call(C_learn_schema, inputs, columns, groups, time, tolower))
}
