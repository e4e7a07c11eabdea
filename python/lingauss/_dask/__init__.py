"""Fits on Dask, for `lingauss.distributed` and the command line."""
