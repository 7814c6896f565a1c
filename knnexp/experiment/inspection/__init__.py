"""What a fitted model does: maps, errors, column importance and explanations."""
