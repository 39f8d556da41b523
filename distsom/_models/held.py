"""A model's fitted value and its search are kept between calls, for as long as its attributes stay as they are."""

import copy
from typing import NamedTuple

import numpy as np

from .._quantizer import Attributes, Fitted, Setup


def _is_same(before: object, now: object) -> bool:
    if isinstance(before, np.ndarray) or isinstance(now, np.ndarray):
        return getattr(now, "dtype", None) is not None and np.array_equal(before, now)  # type: ignore[arg-type]
    return type(before) is type(now) and isinstance(now, int | float | str | list) and before == now


class Held(NamedTuple):
    """A user may assign to an attribute or edit its array in place, so the values themselves are compared."""

    fitted: Fitted
    setup: Setup | None
    attributes: Attributes

    @classmethod
    def of(cls, fitted: Fitted, setup: Setup | None, attributes: Attributes) -> "Held":
        own = fitted.attributes()  # These are copies already, so a large model is not copied once more.
        return cls(
            fitted, setup, {name: own[name] if name in own else copy.copy(now) for name, now in attributes.items()}
        )

    def is_current(self, setup: Setup | None, attributes: Attributes) -> bool:
        """A model that has no setup follows its live arguments, and is made anew each time."""
        if setup is None or setup is not self.setup or attributes.keys() != self.attributes.keys():
            return False
        return all(_is_same(before, attributes[name]) for name, before in self.attributes.items())
