"""The stand-ins for a user's code, which a saved fit does not hold."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from inlier.data.functions import OnRows
from inlier.errors import InputError


class MissingFunctionError(InputError):
    """Takes no remarks about the parameter values, which are not at fault."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self._message = message

    def __str__(self) -> str:
        return self._message

    def add_note(self, note: str) -> None:
        pass


class SavedFunction:
    """The function of a `fit_curve` fit, which the user may or may not have supplied again."""

    def __init__(
        self, function: Callable[..., Any] | None, name: str, columns: list[Any] | None
    ) -> None:
        self.function, self.__name__ = function, name
        self.columns = columns  # those of `OnRows`, or None where x is (k, n)

    @staticmethod
    def of(function: Callable[..., Any]) -> SavedFunction:
        if isinstance(function, SavedFunction):
            return function
        name = getattr(function, "__name__", "f")
        if isinstance(function, OnRows):
            return SavedFunction(function.function, name, function.columns)
        return SavedFunction(function, name, None)

    def __call__(self, x: Any, *parameters: Any) -> Any:
        if self.function is None:
            raise _missing(self.__name__, "function")
        function = self.function if self.columns is None else OnRows(self.function, self.columns)
        return function(x, *parameters)


class MissingDensity:
    """The `logpdf` of a saved `Family` that the user has not supplied again."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, *arguments: Any, **parameters: Any) -> Any:
        raise _missing(self.__name__, "family")


def _missing(name: str, keyword: str) -> MissingFunctionError:
    return MissingFunctionError(
        f"This needs the fit's {keyword} {name!r}, and a saved fit holds no code. "
        f"Open it in Python with inlier.load(path, {keyword}=...)."
    )
