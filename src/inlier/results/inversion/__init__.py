"""Reading x from y on a fitted relation, and how well the relation serves for that."""

from inlier.results.inversion.performance import detection_limits, recoveries
from inlier.results.inversion.unknowns import Unknowns, invert

__all__ = ["Unknowns", "detection_limits", "invert", "recoveries"]
