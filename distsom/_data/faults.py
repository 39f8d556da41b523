"""Faults of remote storage: trying again after those that pass, and naming the others as what they are."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from http.client import responses
from typing import Any, TypeVar

from .._errors import InputError
from .._urls import safe_message, safe_url

_PAUSES = (0.25, 0.5, 1, 2, 4, 8)  # The seconds before each further try of a request.
_PASSING = (408, 429, 500, 502, 503, 504)
# What Python, aiohttp and botocore raise when a server does not answer, or breaks off.
_NO_ANSWER = {"ConnectionError", "TimeoutError", "ClientConnectionError", "ClientPayloadError", "HTTPClientError"}
_Result = TypeVar("_Result")


class StorageFault(InputError, OSError):
    """It says nothing about the data itself."""


class _Refused(StorageFault, PermissionError):
    pass


class _NoAnswer(StorageFault, ConnectionError):
    pass


class _Busy(StorageFault):
    pass


class _GaveUp(InputError):
    """No OSError, which fsspec would take to mean that a file is absent."""


class _GaveUpForNow(_GaveUp):
    pass


def _answer(status: int) -> str:
    return f"the server answered {status} {responses.get(status, '')}".rstrip()


def _status(error: BaseException) -> int | None:
    """As aiohttp, Azure, Google's storage and botocore give it."""
    response = getattr(error, "response", None)
    if isinstance(response, dict):
        found: Iterable[object] = [response.get("ResponseMetadata", {}).get("HTTPStatusCode")]
    else:  # One at a time, since aiohttp warns of its `code`.
        found = (getattr(error, name, None) for name in ("status", "status_code", "code"))
    return next((status for status in found if isinstance(status, int) and 400 <= status < 600), None)


def _fault(what: object, error: BaseException | None) -> OSError | None:
    while error and not isinstance(error, StorageFault):
        status = _status(error)
        if isinstance(error, _GaveUp):
            return (_Busy if isinstance(error, _GaveUpForNow) else StorageFault)(str(error))
        if status == 404:
            return FileNotFoundError(f"{what} does not exist: {_answer(status)}.")
        if status in (401, 403):
            return _Refused(f"{what} may not be read: {_answer(status)}. Check the credentials, and their rights.")
        if status:
            return (_Busy if status in _PASSING else StorageFault)(f"{what} could not be fetched: {_answer(status)}.")
        if _NO_ANSWER.intersection(kind.__name__ for kind in type(error).__mro__):
            reason = safe_message(error).rstrip(".") or type(error).__name__
            return _NoAnswer(f"{what} could not be fetched: the connection failed ({reason}).")
        error = error.__cause__
    return None


def may_pass(error: BaseException) -> bool:
    """Whether trying again later may help: the job was stopped, or a cluster or a store did not answer."""
    if not isinstance(error, Exception):
        return True
    return isinstance(_fault("", error) or error, _Busy | ConnectionError | TimeoutError)


def _may_show_a_secret(error: BaseException) -> bool:
    """A traceback shows the errors behind this one too."""
    behind = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return safe_message(error) != str(error) or (behind is not None and _may_show_a_secret(behind))


@contextmanager
def fetching(what: object) -> Iterator[None]:
    """Libraries wrap a server's answer in errors of their own, and some in one that says that a file is absent."""
    try:
        yield
    except Exception as error:
        if fault := _fault(what, error):
            raise fault from None
        if isinstance(error, InputError) or not _may_show_a_secret(error):
            raise
        if isinstance(error, FileNotFoundError):
            raise FileNotFoundError(f"{what} does not exist, or this machine cannot see it.") from None
        raise StorageFault(f"{what} could not be fetched: {type(error).__name__}: {safe_message(error)}") from None


@contextmanager
def hiding_secrets() -> Iterator[None]:
    """Some libraries report a server's refusal in an error of their own that holds the URL. It becomes an OSError."""
    try:
        yield
    except (ConnectionError, InputError):
        raise
    except Exception as error:
        if may_pass(error):  # Its causes would be lost on the way from a worker, so its type must tell.
            raise ConnectionError(str(_fault("", error)).partition(": ")[2].rstrip(".")) from None
        if isinstance(error, OSError):
            raise
        if status := _status(error):
            raise OSError(_answer(status)) from None
        if _may_show_a_secret(error):
            raise OSError(f"{type(error).__name__}: {safe_message(error)}") from None
        raise


def again_if_broken(function: Callable[..., _Result], *arguments: object) -> _Result:
    """A transfer that breaks off is past the point at which a request could be repeated."""
    for pause in _PAUSES[1:4]:
        with suppress(_NoAnswer):
            return function(*arguments)
        time.sleep(pause)
    return function(*arguments)


async def _patiently(request: Any, send: Callable[[Any], Awaitable[Any]]) -> Any:
    import aiohttp

    for pause in (0, *_PAUSES):
        await asyncio.sleep(pause)
        try:
            response = await send(request)
        except aiohttp.ClientSSLError as error:
            raise _GaveUp(f"{safe_url(request.url)} could not be fetched: {safe_message(error)}.") from None
        except aiohttp.ClientConnectionError as error:
            outcome = f"the connection failed ({safe_message(error)})"
            continue
        if response.status not in _PASSING:
            return response
        outcome = _answer(response.status)
        response.close()
    raise _GaveUpForNow(f"{safe_url(request.url)} could not be fetched: {outcome}, {len(_PAUSES) + 1} times in a row.")


async def patient_client(**options: Any) -> Any:
    """For fsspec's HTTP. Unlike the libraries for S3 and other object stores, it makes each request only once."""
    import aiohttp

    options["middlewares"] = (*options.get("middlewares", ()), _patiently)
    return aiohttp.ClientSession(**options)
