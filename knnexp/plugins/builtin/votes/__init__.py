"""The built-in votes."""
