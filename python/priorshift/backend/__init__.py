"""Runs batches of bags through the parts that a fitted method is made of."""
