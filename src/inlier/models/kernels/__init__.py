"""The compiled likelihood, assembled from parts that each answer one question about a row.

`means`: where is the relation? `scatters`: how wide is it? `predictors`: what do errors in x add?
`responses`: how far off is the measurement? `readings`: is it a value or a limit? A family: how
probable is that? `rows` loops. `coordinates` is apart from these, and gives the prior.
"""
