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
    gap_codes = vapply(facts[["gap_codes"]], as.double, 0)
  )
}

modelled_columns <- function(coding) coding$inputs[!coding$inputs %in% coding$passed]

is_text <- function(cells) (is.character(cells) || is.factor(cells)) && is.null(dim(cells))

# Flags, numbers or text, with no class.
plain_cells <- function(cells) if (is_text(cells)) as.character(cells) else as.vector(cells)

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
  cells[rows] <- cells[alike]
  rows <- rows[is.na(alike)]
  if (length(rows) == 0) return(cells)
  values <- vapply(categories, format, "", digits = 17, scientific = FALSE)[numbers[rows] + 1]
  if (is.factor(cells)) levels(cells) <- union(levels(cells), values)
  if (!is_text(cells)) values <- utils::type.convert(values, as.is = TRUE, na.strings = character())
  cells[rows] <- values
  cells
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
COLUMN_TYPES <- c("cells", "factor", "asked", "other")

column_type <- function(cells) {
  # read.csv() takes an empty column for flags.
  if (holds_numbers(cells)) return(if (is.logical(cells) && !all(is.na(cells))) "cells" else "numbers")
  if (!is_text(cells)) "other" else if (is.factor(cells)) "factor" else "cells"
}

learn_schema <- function(x, asked) {
  types <- if (is.matrix(x)) rep("numbers", ncol(x)) else vapply(as.list(x), column_type, "")
  types[asked] <- "asked"
  columns <- lapply(unname(which(types != "numbers")), function(j) {
    found <- tally(if (types[j] == "other") logical() else column_of(x, j))
    counts <- as.double(tabulate(found$places, length(found$distinct)))
    list(j - 1L, match(types[j], COLUMN_TYPES) - 1L, found$distinct, counts, sum(is.na(found$places)))
  })
  inputs <- coding_of(column_names(x), ncol(x))$inputs
  if (!all(nzchar(inputs[!types %in% c("numbers", "other")]))) refuse("a column of categories needs a name")
  in_core(.Call(C_learn_schema, inputs, columns, tolower))
}
