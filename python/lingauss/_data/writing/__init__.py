"""Tables on their way out, in each format."""
