"""Hooks, component types, discovery, and the way from a name to a component."""
