"""The target's normalising constant."""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats


def bridge_log_evidence(proposed: Floats, sampled: Floats) -> float:
    """Meng & Wong's (1996) bridge estimate, from log weights of proposals and of posterior draws.

    Unlike the mean importance weight, it has finite variance where the proposal is too thin.
    """
    sampled = sampled[np.isfinite(sampled)]
    if not len(sampled):  # no proposal had any density, and the run has not converged
        return -np.inf
    reference = float(sampled.mean())
    from_proposal = np.exp(np.minimum(proposed - reference, 300.0))
    from_target = np.exp(np.minimum(sampled - reference, 300.0))
    ratio, evidence = len(proposed) / len(sampled), float(from_proposal.mean()) or 1.0
    for _ in range(100):
        numerator = (from_proposal / (from_proposal + ratio * evidence)).sum() / ratio
        change = float(numerator / (evidence / (from_target + ratio * evidence)).sum())
        evidence *= max(change, 1e-3)
        if abs(change - 1) < 1e-3:
            break
    return reference + float(np.log(evidence))
