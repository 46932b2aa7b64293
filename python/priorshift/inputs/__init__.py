"""Labels, scores, tables and bags: validated and encoded once, for every method."""
