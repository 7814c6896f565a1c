"""Reading a YAML config, and turning it into a checked experiment."""
