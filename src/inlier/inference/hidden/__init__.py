"""Posteriors with many hidden values: pooled effects, flags of correlated rows, or coefficients."""
