"""What inlier raises and warns with."""

from __future__ import annotations

import importlib
from typing import Any


class InputError(ValueError):
    """Raised when the data, the formula or an option cannot be used.

    It is a `ValueError`. The message names the row or column at fault, and counts rows from 1.
    """


class FitWarning(UserWarning):
    """Warns that a result needs attention, as when the chains did not converge.

    It is a `UserWarning`. The message says what was found and what to do about it.
    """


class MissingExtraError(ImportError):
    """An optional dependency is not installed. The message has the install command."""


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """Import an optional module, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra. "
            f'In the inlier source folder, run: pip install ".[{extra}]"'
        ) from error
