"""What a fit says of its noise."""


def probability(fit, text):
    return fit.noise.probability[fit.noise.index.str.contains(text)].sum()
