# Use a Dask cluster: a local one, or your own.
# Settings: address. Needs the extra 'dask'.
name: dask
