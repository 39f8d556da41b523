"""The module under which the first release pickled the results of `evaluate`."""

import sys

from ._statistics import results

sys.modules[f"{__name__}.results"] = results
