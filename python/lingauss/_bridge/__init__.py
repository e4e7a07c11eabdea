"""From Python values to the C++ module and back. The command line shares this, so it needs no scikit-learn."""
