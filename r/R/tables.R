# From users' matrices and data frames to matrices of doubles, and back.

# A plain vector is one row.
as_table <- function(x, name) {
  if (is.atomic(x) && !is.null(x) && length(dim(x)) < 2 && !is.factor(x)) x <- t(x)
  if (!is.data.frame(x) && !(is.matrix(x) && (is.numeric(x) || is.logical(x)))) {
    kind <- if (is.matrix(x)) paste("a matrix of type", typeof(x)) else paste("of class", quoted(class(x)[1]))
    refuse(name, " is ", kind, "; it must be a data frame or a numeric matrix")
  }
  x
}

column_of <- function(x, j) if (is.data.frame(x)) x[[j]] else x[, j]

column_names <- function(x) if (!is.null(colnames(x))) enc2utf8(paste0(colnames(x)))

row_names <- function(x) if (!is.data.frame(x) || .row_names_info(x) > 0) rownames(x)

describe_column <- function(x, j) paste("column", if (is.null(colnames(x))) j else quoted(colnames(x)[j]))

holds_numbers <- function(cells) (is.numeric(cells) || is.logical(cells)) && NCOL(cells) == 1

# read.csv() gives an empty cell of a text column as "".
blank_as_gap <- function(cells) {
  text <- plain_cells(cells)
  replace(text, grepl("^\\s*$", text, useBytes = TRUE), NA)
}

# The first text that is no number, in a column most of whose texts are. read.csv() leaves such a column as text.
stray_text <- function(cells) {
  distinct <- unique(cells[!is.na(cells)])
  is_number <- !is.na(suppressWarnings(as.numeric(distinct)))
  if (2 * sum(is_number) > length(distinct) && !all(is_number)) {
    stray <- distinct[!is_number][1]
    paste0("row ", match(stray, cells), " holds ", quoted(stray), ". Give such cells as NA, as na.strings does")
  }
}

numbers_of <- function(x, j, name) {
  cells <- column_of(x, j)
  if (holds_numbers(cells)) return(as.double(plain_cells(cells)))
  if (is.atomic(cells) && is.null(dim(cells)) && all(is.na(cells))) return(rep(NA_real_, nrow(x)))
  stray <- if (is_text(cells)) stray_text(blank_as_gap(cells))
  refuse(
    name, ": ", describe_column(x, j), " is of class ", quoted(class(cells)[1]), ", and must hold numbers",
    if (is.null(stray)) ". Leave it out, or fit an imputer, which takes categories" else paste0(": ", stray)
  )
}

# Where the model's columns lie in x: by name if both have names, and otherwise by position.
positions_in <- function(x, coding, name) {
  names <- column_names(x)
  if (!coding$is_named || is.null(names) || identical(names, coding$inputs)) {
    if (ncol(x) != length(coding$inputs)) {
      refuse(name, " has ", ncol(x), " columns, and the model ", length(coding$inputs))
    }
    return(which(!coding$inputs %in% coding$passed))
  }
  wanted <- modelled_columns(coding)
  if (!all(wanted %in% names)) refuse(name, " lacks the model's column ", quoted(setdiff(wanted, names)))
  repeated <- intersect(c(names[duplicated(names)], wanted[duplicated(wanted)]), wanted)
  if (length(repeated)) refuse(name, ": several columns are named ", quoted(repeated), ", so they cannot be matched")
  match(wanted, names)
}

# A limit for each modelled column, from one number, one for each column of x, or some by name.
limits_by_column <- function(limits, x, positions, name) {
  if (!holds_numbers(limits)) refuse(name, " must hold numbers, with NA for no limit")
  if (!is.null(names(limits)) && !is.null(colnames(x)) && !identical(names(limits), colnames(x))) {
    unknown <- setdiff(names(limits), colnames(x))
    if (length(unknown)) refuse(name, " names ", quoted(unknown), ", which is not among the columns")
    limits <- limits[match(colnames(x), names(limits))]
  }
  if (!length(limits) %in% c(1, ncol(x))) {
    refuse(name, " has ", length(limits), " numbers; give one, or one for each of the ", ncol(x), " columns")
  }
  rep_len(as.double(limits), ncol(x))[positions]
}

limits_of <- function(limits, x, positions, name) {
  if (is.null(limits)) return(NULL)
  if (length(dim(limits)) < 2) return(t(limits_by_column(limits, x, positions, name)))
  has_other_names <- !is.null(colnames(limits)) && !is.null(colnames(x)) && any(colnames(limits) != colnames(x))
  if (!identical(dim(limits), dim(x)) || has_other_names) refuse(name, " must have the table's rows and columns")
  matrix(vapply(positions, function(j) numbers_of(limits, j, name), numeric(nrow(x))), nrow(x))
}

# The modelled columns as the library takes them, with what it takes to put results back. `schema` is a model's
# handle, or what learn_schema() gave.
encode <- function(x, coding, name, below = NULL, above = NULL, schema = NULL, reads_limits = FALSE) {
  x <- as_table(x, name)
  positions <- positions_in(x, coding, name)
  categories <- coding$categories[modelled_columns(coding)]
  is_category <- modelled_columns(coding) %in% names(coding$categories)
  limits <- list(below = limits_of(below, x, positions, "below"), above = limits_of(above, x, positions, "above"))
  for (k in which(reads_limits & is.data.frame(x) & !is_category)) {
    read <- read_limit_cells(x[[positions[k]]])
    if (is.null(read)) next
    x[[positions[k]]] <- read$values
    has_own <- !is.na(read$below) | !is.na(read$above)
    for (side in names(limits)) {
      given <- if (is.null(limits[[side]])) matrix(NA_real_, 1, length(positions)) else limits[[side]]
      limits[[side]] <- given[rep_len(seq_len(nrow(given)), nrow(x)), , drop = FALSE]
      limits[[side]][has_own, k] <- read[[side]][has_own]
    }
  }
  if (is.matrix(x) && !any(is_category)) {
    values <- if (identical(positions, seq_len(ncol(x)))) x else x[, positions, drop = FALSE]
    if (!is.double(values)) storage.mode(values) <- "double"
  } else {
    values <- matrix(NA_real_, nrow(x), length(positions))
    for (k in which(!is_category)) values[, k] <- numbers_of(x, positions[k], name)
  }
  if (any(is_category)) {
    found <- lapply(positions[is_category], function(j) tally(column_of(x, j)))
    distinct <- stats::setNames(lapply(found, `[[`, "distinct"), names(categories)[is_category])
    numbers <- in_core(.Call(C_category_numbers, schema, distinct))
    values[, is_category] <- unlist(Map(function(own, column) own[column$places], numbers, found))
  }
  if (length(coding$gap_codes)) values[values %in% coding$gap_codes & !is_category[col(values)]] <- NA
  list(
    values = values, below = limits$below, above = limits$above, keys = keys_of(x, coding, schema),
    x = x, positions = positions, categories = categories, is_category = is_category
  )
}

rows_for <- function(model, x, name, below = NULL, above = NULL) {
  if (missing(x)) refuse(name, " is needed, since a model does not keep its training rows")
  if (inherits(model, "lingauss_mixture") && !(is.null(below) && is.null(above))) refuse("a mixture takes no limits")
  encode(x, model$coding, name, below, above, model$handle, reads_limits = inherits(model, "lingauss_imputer"))
}

# A data.table's key holds up to the first column that has changed, and an index only if none of its columns has.
without_stale_order <- function(x, original, changed) {
  # A copy, since `:=` on it would otherwise write into the columns that it shares with the user's.
  x <- data.table::copy(x)
  key <- data.table::key(original)
  key <- key[cumsum(key %in% changed) == 0]
  data.table::setattr(x, "sorted", if (length(key)) key)
  is_sound <- function(index) !any(index %in% changed)
  indices <- Filter(is_sound, data.table::indices(original, vectors = TRUE))
  data.table::setindexv(x, NULL)
  for (index in indices) data.table::setindexv(x, index)
  x
}

# The user's table, with what `filled` has in its gaps.
with_gaps_filled <- function(table, filled) {
  x <- table$x
  is_filled <- is.na(table$values) & !is.na(filled)
  changed <- which(colSums(is_filled) > 0)
  for (k in changed) {
    rows <- which(is_filled[, k])
    j <- table$positions[k]
    cells <- column_of(x, j)
    if (table$is_category[k]) {
      cells <- with_categories(cells, rows, filled[, k], table$categories[[k]])
    } else {
      cells <- with_values(if (holds_numbers(cells)) cells else numbers_of(x, j, "x"), rows, filled[rows, k])
    }
    if (is.data.frame(x)) x[[j]] <- cells else x[, j] <- cells
  }
  if (!inherits(x, "data.table") || !requireNamespace("data.table", quietly = TRUE)) return(x)
  without_stale_order(x, table$x, names(x)[table$positions[changed]])
}

# A table of numbers in the shape of the user's, with NA in the columns that the model has no numbers for.
numbers_beside <- function(table, values) {
  x <- table$x
  whole <- matrix(NA_real_, nrow(x), ncol(x), dimnames = list(row_names(x), colnames(x)))
  whole[, table$positions[!table$is_category]] <- values[, !table$is_category]
  if (is.data.frame(x)) as.data.frame(whole) else whole
}

by_row <- function(table, values, columns = NULL) {
  if (is.matrix(values)) dimnames(values) <- list(row_names(table$x), columns) else names(values) <- row_names(table$x)
  values
}

# From 0, in order of first appearance.
label_numbers <- function(labels, n_rows, name) {
  if (is.null(labels)) return(NULL)
  if (is.data.frame(labels) && ncol(labels) == 1) labels <- labels[[1]]
  if (!is.atomic(labels) || length(labels) != n_rows) {
    refuse(name, " must be a vector with one entry for each of the ", n_rows, " rows")
  }
  is_absent <- is.na(if (is_text(labels)) blank_as_gap(labels) else plain_cells(labels))
  if (any(is_absent)) refuse(name, " is missing in row ", which(is_absent)[1], ", and every row needs one")
  tally(labels)$places - 1
}
