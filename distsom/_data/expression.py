"""Expressions, parsed against a fixed list into steps for a stack. No part of one is ever run as Python."""

import difflib
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .._errors import InputError

MAX_LENGTH, MAX_DEPTH = 10_000, 40
# For each function, the numbers of arguments that it takes.
FUNCTIONS = dict.fromkeys(["abs", "sqrt", "exp", "log", "log10", "log1p", "arcsinh", "isnan"], range(1, 2)) | {
    "clip": range(3, 4),
    "logicle": range(1, 6),
}
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_KEYWORDS = ("and", "or", "not", "in")
_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?!\w))|(?P<word>[^\W\d]\w*)|`(?P<column>[^`]*)`"""
    r"""|'(?P<text>[^']*)'|"(?P<other_text>[^"]*)"|(?P<sign>\*\*|[=!<>]=|[-+*/<>()\[\],])"""
)
_ADVICE = {
    "=": "Compare with ==.",
    "&": "Write and.",
    "|": "Write or.",
    "~": "Write not.",
    "!": "Write not.",
    "^": "Write ** for a power.",
    **dict.fromkeys("'\"`", "It is never closed."),
}


class Token(NamedTuple):
    kind: str  # "number", "word", "column", "text", "sign" or "end".
    text: str
    position: int


@dataclass(frozen=True)
class Step:
    """Push a "number", a "text" or a "column", or replace the last `count` values by an operation's result."""

    operation: str
    value: str | float | None = None
    count: int = 0
    position: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Expression:
    """Two are equal if they differ only in blanks, spare brackets and the spelling of numbers."""

    steps: tuple[Step, ...]
    text: str = field(compare=False)
    argument: str = field(compare=False)  # The option that it was given in.

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(str(step.value) for step in self.steps if step.operation == "column"))

    def _matched_with_text(self) -> list[int]:
        """The places of the steps whose columns are tested for being equal to quoted text."""
        found: list[int] = []
        stack: list[int] = []
        for place, step in enumerate(self.steps):
            operands = [stack.pop() for _ in range(step.count)]
            if step.operation == "in" or (step.operation == "compare" and step.value in ("==", "!=")):
                others = [at for at in operands if self.steps[at].operation != "text"]
                found += others if len(others) == 1 and self.steps[others[0]].operation == "column" else []
            stack.append(place)
        return found

    @property
    def text_columns(self) -> list[str]:
        """Those that are tested for being equal to quoted text."""
        return [str(self.steps[place].value) for place in self._matched_with_text()]

    def with_text_columns(self, names: Mapping[str, str]) -> "Expression":
        """With other columns in the place of some, in those tests alone."""
        steps = list(self.steps)
        for place in self._matched_with_text():
            name = str(steps[place].value)
            steps[place] = replace(steps[place], value=names.get(name, name))
        return replace(self, steps=tuple(steps))

    def mistake(self, position: int, problem: str) -> InputError:
        shown = self.text if len(self.text) <= 120 else f"…{self.text[max(position - 40, 0) : position + 40]}…"
        return InputError(f"In {self.argument} {shown!r}, at position {position + 1}: {problem}")


def nearest_name(name: str, names: Iterable[str]) -> str:
    """A sentence that names the most similar of some names, with a blank before it, or nothing."""
    lowered = {known.lower(): known for known in names}
    found = difflib.get_close_matches(name.lower(), lowered, 1, 0)
    return f" The nearest name is {lowered[found[0]]!r}." if found else ""


class _Parser:
    """Each method reads one level of precedence, which is as in Python."""

    def __init__(self, text: str, argument: str) -> None:
        self.mistake = Expression((), text, argument).mistake
        self.tokens, self.depth = self._split(text)[::-1], 0
        self.steps: list[Step] = []

    def _split(self, text: str) -> list[Token]:
        tokens, position = [], 0
        while (position := len(text) - len(text[position:].lstrip())) < len(text):
            found = _TOKEN.match(text, position)
            if not found:
                advice = _ADVICE.get(text[position], "A column with an odd name goes in `backticks`.")
                raise self.mistake(position, f"{text[position]!r} is not allowed here. {advice}")
            kind = str(found.lastgroup)
            is_keyword = kind == "word" and found[kind] in _KEYWORDS
            tokens.append(Token("sign" if is_keyword else kind.removeprefix("other_"), found[kind], position))
            position = found.end()
        return [*tokens, Token("end", "", len(text))]

    def take(self, *signs: str) -> Token | None:
        return self.tokens.pop() if self.tokens[-1].kind == "sign" and self.tokens[-1].text in signs else None

    def unexpected(self, wanted: str) -> InputError:
        kind, text, position = self.tokens[-1]
        return self.mistake(position, f"expected {wanted}, but found {'the end' if kind == 'end' else repr(text)}.")

    def _emit(self, token: Token, count: int, operation: str | None = None) -> None:
        self.steps.append(Step(operation or token.text, None, count, token.position))

    def _deeper(self, read: Callable[[], None]) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.mistake(self.tokens[-1].position, f"it is nested deeper than the limit of {MAX_DEPTH} levels.")
        read()
        self.depth -= 1

    def _chain(self, operand: Callable[[], None], *signs: str) -> None:
        operand()
        while token := self.take(*signs):
            operand()
            self._emit(token, 2)

    def either(self) -> None:
        self._chain(lambda: self._chain(self._negation, "and"), "or")

    def _negation(self) -> None:
        if token := self.take("not"):
            self._deeper(self._negation)
            self._emit(token, 1)
        else:
            self._comparison()

    def _comparison(self) -> None:
        self._sum()
        if token := self.take("in", "not"):
            if token.text == "not" and not self.take("in"):
                raise self.unexpected("'in'")
            if not (bracket := self.take("(", "[")):
                raise self.unexpected("a list such as (1, 2)")
            self._emit(token, 1 + self._list(")" if bracket.text == "(" else "]"), "in")
            if token.text == "not":
                self._emit(token, 1)
            return
        chain = []
        while token := self.take(*COMPARISONS):
            self._sum()
            chain.append(token)
        if chain:
            self.steps.append(Step("compare", " ".join(t.text for t in chain), len(chain) + 1, chain[0].position))

    def _sum(self) -> None:
        self._chain(lambda: self._chain(self._signed, "*", "/"), "+", "-")

    def _signed(self) -> None:
        if token := self.take("-", "+"):
            self._deeper(self._signed)
            self._emit(token, 1, "negative" if token.text == "-" else "positive")
            return
        self._atom()
        if token := self.take("**"):
            self._deeper(self._signed)
            self._emit(token, 2)

    def _list(self, closing: str) -> int:
        count = 0
        while not self.take(closing):
            self._deeper(self.either)
            count += 1
            if not self.take(",") and self.tokens[-1][:2] != ("sign", closing):
                raise self.unexpected(f"',' or {closing!r}")
        return count

    def _call(self, name: Token) -> None:
        if name.text not in FUNCTIONS:
            problem = f"there is no function {name.text!r}.{nearest_name(name.text, FUNCTIONS)}"
            raise self.mistake(name.position, f"{problem} The functions are {', '.join(FUNCTIONS)}.")
        count, allowed = self._list(")"), FUNCTIONS[name.text]
        if count not in allowed:
            wanted = f"{allowed[0]} to {allowed[-1]}" if len(allowed) > 1 else allowed[0]
            raise self.mistake(name.position, f"{name.text} takes {wanted} argument(s), not {count}.")
        self._emit(name, count)

    def _atom(self) -> None:
        if self.take("("):
            self._deeper(self.either)
            if not self.take(")"):
                raise self.unexpected("')'")
            return
        if self.tokens[-1].kind in ("sign", "end"):
            raise self.unexpected("a number, a text or a column")
        kind, text, position = token = self.tokens.pop()
        if kind == "word" and self.take("("):
            self._call(token)
        elif kind == "number":  # A whole number stays one, so that it can be compared with a long id.
            self.steps.append(Step(kind, int(text) if text.isdigit() and len(text) < 20 else float(text), 0, position))
        else:
            self.steps.append(Step("text" if kind == "text" else "column", text, 0, position))


def parse(text: object, argument: str) -> Expression:
    if not isinstance(text, str):
        raise InputError(f"{argument} must be an expression in a string, not {text!r:.80}.")
    if len(text) > MAX_LENGTH:
        raise InputError(f"An expression in {argument} has {len(text):,} characters, and the limit is {MAX_LENGTH:,}.")
    parser = _Parser(text, argument)
    parser.either()
    if parser.tokens[-1].kind != "end":
        raise parser.unexpected("an operator or the end")
    return Expression(tuple(parser.steps), text, argument)
