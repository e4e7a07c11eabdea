"""Tables whose cells are text: their encoding, rows, header and numbers."""
