"""Saved fits: the file, its schema, and the migrations from earlier formats."""
