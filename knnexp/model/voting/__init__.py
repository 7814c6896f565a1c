"""Turning a query's neighbours into its answer."""
