"""The stand-in for a user's function, which a saved fit does not hold."""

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
        self.stand_in: Any = None  # the curve to give while the posterior is being set up

    @staticmethod
    def of(function: Callable[..., Any]) -> SavedFunction:
        if isinstance(function, SavedFunction):
            return function
        name = getattr(function, "__name__", "f")
        if isinstance(function, OnRows):
            return SavedFunction(function.function, name, function.columns)
        return SavedFunction(function, name, None)

    def __call__(self, x: Any, *parameters: Any) -> Any:
        if self.stand_in is not None:
            return self.stand_in
        if self.function is None:
            raise MissingFunctionError(
                f"This needs the fit's function {self.__name__!r}, and a saved fit holds no code. "
                "Open it in Python with inlier.load(path, function=...)."
            )
        function = self.function if self.columns is None else OnRows(self.function, self.columns)
        return function(x, *parameters)
