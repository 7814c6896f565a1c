"""What follows from a sweep's scores. Nothing here searches."""
