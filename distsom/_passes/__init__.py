"""`Statistic`, the training loop, and whatever else a pass computes for every kind of model."""

from .recall import matching_rows
from .row_check import checked_pass
from .rows import Rows
from .series import Ask, Passes, once, run, run_together
from .statistic import Statistic, Together
from .training import Job, Outcome, Save, State, Trainer

__all__ = [
    "Ask", "Job", "Outcome", "Passes", "Rows", "Save", "State", "Statistic", "Together", "Trainer", "checked_pass",
    "matching_rows", "once", "run", "run_together",
]  # fmt: skip
