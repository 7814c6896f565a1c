"""YAML to a checked experiment."""
