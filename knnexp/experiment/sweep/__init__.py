"""The plan of a sweep, its independent tasks, and where they run."""
