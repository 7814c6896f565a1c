"""Pages, each one file that asks nothing of the network."""
