"""One fit for each group of a table's rows. A worker needs only `chunks`, and so no pandas."""
