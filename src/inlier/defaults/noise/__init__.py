"""The kinds of noise that change which rows are outliers, and a quick estimate of their odds."""
