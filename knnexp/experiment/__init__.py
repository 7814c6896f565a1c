"""From a checked config to a stored result, and back to a model."""
