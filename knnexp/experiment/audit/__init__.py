"""What would make a score mislead: each sign is a finding, with its remedy."""
