"""Curves in which some parameters have a value for each level of a column."""
