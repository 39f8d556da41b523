"""The text formats of SOM_PAK and of ESOM, which declare their own shape, and that of libsvm, which is refused."""

import re

from ...._errors import InputError, warn
from ...columns import MAX_COLUMNS
from .cells import MISSING, looks_numeric
from .lines import BLANKS
from .shape import Shape

SOM_PAK_HEADER = re.compile(r"([0-9]{1,9})(?:\s+(rect|hexa)(?:\s+([0-9]{1,9})\s+([0-9]{1,9})(?:\s+([a-z]+))?)?)?")
_LIBSVM_ROW = re.compile(r"[+-]?[\d.][\d.,eE+-]*+(\s+qid:\d+)?(\s+\d+:[+-]?[\d.][\d.eE+-]*+)*+")
_NUMBER_AND_TIME = re.compile(r"\S+\s+[012]?\d:[0-5]\d")


def refuse_libsvm(lines: list[str], file: object) -> None:
    """Each row is a label, and then `place:value` for each cell that is not zero."""
    rows = [row for line in lines if (row := line.partition("#")[0].strip())]
    if all(map(_LIBSVM_ROW.fullmatch, rows)) and any(":" in r and not _NUMBER_AND_TIME.fullmatch(r) for r in rows):
        raise InputError(
            f"{file} is in the sparse format of libsvm, which distsom does not read. "
            "Load it with sklearn.datasets.load_svmlight_file, and pass the matrix that this gives."
        )


def som_pak_shape(lines: list[str], file: object) -> Shape | None:
    """The first line is the dimension. Words past it are labels and qualifiers. `x` is missing; nothing is quoted."""
    content = [(i, line.strip()) for i, line in enumerate(lines) if line.strip() and not line.lstrip().startswith("#")]
    declared = SOM_PAK_HEADER.fullmatch(content[0][1]) if content else None
    if not declared or (not declared[2] and lines[content[0][0]].startswith("\t")):  # That is a header's empty cell.
        return None
    width, rows = int(declared[1]), [line.split() for _, line in content[1:]]
    names = next((line.split()[1:] for line in lines if re.match(r"\s*#n\s", line)), [])
    if not (declared[2] or names or any(len(row) > 1 for row in rows)):
        return None  # one column of numbers
    if not 0 < width <= MAX_COLUMNS:
        raise InputError(f"{file} declares {width:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if names and len(names) != width:
        raise InputError(f"{file} declares {width} columns, but its line #n names {len(names)}.")
    label = "label" if "label" not in names else "labels"
    weight = "weight" if "weight" not in names else "weights"
    return Shape(
        "SOM_PAK",
        BLANKS,
        [*(names or map(str, range(width))), label, weight],
        content[0][0] + 1,
        named=bool(names),
        missing=(*MISSING, "x"),
        excluded={label: "label", weight: "weight"},
        roles={"label": label, "weight": weight},
        grid=declared.groups()[1:],
        open_ended=True,
    )


def som_pak_label_and_weight(words: list[str]) -> tuple[str, str]:
    """What the words after a row's numbers say. `weight=3` and `fixed=2,5` are qualifiers, and the rest the label."""
    weights = [word.removeprefix("weight=") for word in words if word.startswith("weight=")]
    if any(word.startswith("fixed=") for word in words):
        warn("SOM_PAK's qualifier fixed= is not followed: each row goes to its nearest node.")
    label = " ".join(word for word in words if not word.startswith(("weight=", "fixed=")))
    return label, weights[-1] if weights else ""


def esom_shape(lines: list[str], file: object) -> Shape | None:
    """Four % lines: the rows, the columns, each column's type (9 key, 1 feature, else ignored), the names."""
    header, skip = [], len(lines)
    for number, line in enumerate(map(str.strip, lines)):
        if line.startswith("%"):
            header.append(line[1:].strip())
        elif line and not line.startswith("#"):
            skip = number
            break
    if len(header) < 3 or not all(re.fullmatch(r"[0-9]{1,18}", line) for line in header[:2]):
        return None
    types = header[2].split()
    separator = "\t" if "".join(lines[skip : skip + 1]).strip().count("\t") >= max(len(types) - 1, 1) else BLANKS
    names = [str(i) for i in range(len(types))]
    if len(header) > 3:
        by_tabs = [name.strip() for name in header[3].split("\t")]
        names = by_tabs if len(by_tabs) == len(types) > 1 else header[3].split()
    counts = (len(types), len(types) - types.count("9"))  # some writers do not count the key
    if int(header[1]) not in counts or len(names) != len(types) or not all(map(looks_numeric, types)):
        raise InputError(
            f"{file} declares {header[1]} columns, but its % lines give {len(types)} types and {len(names)} names."
        )
    kinds = dict(zip(names, types, strict=True))
    return Shape(
        "ESOM",
        separator,
        names,
        skip,
        named=len(header) > 3,
        excluded={name: "key" if kind == "9" else "ignored" for name, kind in kinds.items() if kind != "1"},
        roles={"id": names[types.index("9")]} if "9" in types else {},
        n_rows=int(header[0]),
    )
