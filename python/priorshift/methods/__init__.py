"""Every quantifier, one file for each family."""
