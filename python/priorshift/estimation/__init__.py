"""What methods are composed from: calibrators, representations and losses."""
