"""The module under which version 2 pickled the results of `evaluate`."""

import sys

from ._passes import results

sys.modules[f"{__name__}.results"] = results
