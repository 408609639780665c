"""The model and its priors, in words."""

from __future__ import annotations

from inlier.model.model import Model
from inlier.text import printable
from inlier.views.layout import table, wrap


def model_text(model: Model) -> str:
    lines = [f"{model.title}   ({model.spec.model} model)", "", "Likelihood"]
    lines += [line for sentence in model.sentences() for line in wrap(sentence, indent="  ")]
    lines += ["", "Priors, in the data's units", *table(model.prior_rows())]
    return "\n".join(map(printable, lines))
