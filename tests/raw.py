"""A table as users bring it, a recipe for it, and the same preparation in pandas."""

import numpy as np
import pandas as pd

RECIPE = {"missing_values": 99, "derive": {"ug": "u - g"}, "rescale": "arcsinh(x / 5)", "categorical": "site"}


def raw_table(n_rows=600, seed=0):
    rng = np.random.default_rng(seed)
    kind = rng.integers(3, size=n_rows)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 2)) + 10 * kind[:, None], columns=["u", "g"])
    frame["count"], frame["site"] = rng.integers(5, size=n_rows), np.array(["north", "east", "west"])[kind]
    frame["z"], frame["key"] = frame.u * 2, np.arange(n_rows)
    frame.loc[3::17, "u"], frame.loc[5::23, "g"], frame.loc[7::29, "count"] = 99, np.nan, 99
    return frame


def in_pandas(raw, where=None, levels=None):
    frame = raw[["u", "g", "count", "site"]].replace(99, np.nan).eval("ug = u - g")
    frame = frame.query(where) if where else frame
    levels = levels or sorted(set(frame.site))
    ones = [np.where(frame.site.isin(levels), frame.site == level, np.nan) for level in levels]
    return np.column_stack([np.arcsinh(frame.drop(columns="site") / 5), *ones])
