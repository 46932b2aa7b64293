"""Measuring quantifiers on bags of known prevalence, and choosing among them."""
