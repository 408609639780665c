"""What rows share. Given the shared effects, rows are independent."""

from __future__ import annotations

from inlier.model.dependence.base import Dependence, IndependentRows

__all__ = ["Dependence", "IndependentRows"]
