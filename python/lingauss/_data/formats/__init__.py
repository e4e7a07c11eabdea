"""A reader for each format that is not a plain table of text."""
