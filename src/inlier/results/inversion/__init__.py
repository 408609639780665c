"""Reading x from y on a fitted relation, and how well the relation serves for that."""

from inlier.results.inversion.detection import detection_limits
from inlier.results.inversion.recoveries import recoveries
from inlier.results.inversion.unknowns import Unknowns, invert

__all__ = ["Unknowns", "detection_limits", "invert", "recoveries"]
