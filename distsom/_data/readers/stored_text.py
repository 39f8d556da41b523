"""Text that a binary format holds as bytes."""

import numpy as np

from ..._errors import InputError
from ..._numerics import Array


def as_text(cells: Array, encoding: str | None, where: str) -> Array:
    """The cells as Python's strings."""
    encoding = encoding or "UTF-8"
    try:
        texts = [cell.decode(encoding) if isinstance(cell, bytes) else cell for cell in cells.ravel().tolist()]
    except UnicodeDecodeError as error:
        raise InputError(
            f"{where} holds {error.object[:60]!r}, which is not {encoding}. "
            'Give its encoding, such as encoding="latin-1".'
        ) from None
    return np.array(texts, object).reshape(cells.shape)
