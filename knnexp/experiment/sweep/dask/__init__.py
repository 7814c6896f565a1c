"""A sweep on a Dask cluster."""
