"""Fitting a scaler, a sampler and a metric to training rows."""
