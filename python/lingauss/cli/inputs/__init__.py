"""From a command's files to what the C++ library takes."""
