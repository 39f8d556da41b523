"""Named tuples of arrays that pass between the pieces of a kernel as one value.

Numba would pass each field of each array apart: over 200 arguments for a tile and a table. Taking them apart and
putting them together again would be a third of the time that a search takes to compile.
"""

from typing import Any, TypeVar

from numba import types
from numba.extending import models, register_model, typeof_impl

_Class = TypeVar("_Class", bound=type)


class Record(types.NamedTuple):
    pass


@register_model(Record)
class _RecordModel(models.TupleModel):
    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    def from_argument(self, builder: Any, value: Any) -> Any:
        return value


def record(kind: _Class) -> _Class:
    typeof_impl.register(kind)(lambda value, context: Record([typeof_impl(field, context) for field in value], kind))
    return kind
