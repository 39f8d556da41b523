"""The logicle scale of cytometry (Parks, Roederer and Moore 2006), with the parameters of Gating-ML.

It is the inverse of S(u) = p (e^bu - 1) - q (e^-du - 1), where u is measured from the place of zero on the scale. S is
odd about that place, and convex beyond it, so Newton's method falls to the root from any start above it.
"""

import math

import numpy as np
from scipy import optimize

from . import Array
from .jit import frozen, kernel


@kernel
def _invert(values: Array, p: float, b: float, q: float, d: float, zero: float, out: Array) -> None:
    for place, value in enumerate(values):
        u = min(np.log1p(abs(value) / p) / b, abs(value) / (p * b + q * d))
        for _ in range(50):
            rising, falling = np.expm1(b * u), np.expm1(-d * u)
            step = (p * rising - q * falling - abs(value)) / (p * b * (rising + 1) + q * d * (falling + 1))
            u -= step
            if not step > 1e-9:  # The next step would be about its square.
                break
        out[place] = zero + math.copysign(u, value)


def logicle(values: Array, top: float = 262144, width: float = 0.5, decades: float = 4.5, extra: float = 0) -> Array:
    """0 to 1, with `top` at 1. These are T, W, M and A."""
    if not (
        0 < top < math.inf
        and 0 < decades <= 100
        and 0 <= 2 * width <= decades
        and -width <= extra <= decades - 2 * width
    ):
        raise ValueError("logicle(x, T, W, M, A) needs T > 0, 0 < M <= 100, 0 <= W <= M / 2 and -W <= A <= M - 2 W.")
    w, b = width / (decades + extra), (decades + extra) * math.log(10)
    zero = w + extra / (decades + extra)
    d = b * math.exp(optimize.brentq(lambda t: 2 * t + w * b * (1 + math.exp(t)), -w * b - 1, 1, xtol=1e-15))
    ratio = (b / d) ** 2  # This q / p makes the second derivative vanish at zero.
    p = top / (math.expm1(b * (1 - zero)) - ratio * math.expm1(-d * (1 - zero)))
    _invert(frozen(np.ravel(values), np.float64), p, b, p * ratio, d, zero, out := np.empty(np.size(values)))
    return out.reshape(np.shape(values))
