"""Choosing a model from the data: scaling, leverage, the rough search, and the kinds of noise."""
