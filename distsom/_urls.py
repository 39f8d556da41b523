"""What may be shown of a URL. Its user, password, query and fragment may each be a credential, so none of them is."""

import re
from collections import Counter
from collections.abc import Sequence

# `Path` turns the two slashes into one. A single letter is a drive of Windows.
_SCHEME = re.compile(r"\s*[A-Za-z][A-Za-z0-9+.-]+:[/\\]+")
_WEB_LINK = re.compile(r"(?:^|(?<=::))\s*(?:https?|webdavs?):[/\\]", re.IGNORECASE)
_HOST_AND_PORT = re.compile(r"(\[[^\]@]*\]|[^:@]*)(:\d*)?")
# Away from the web, a question mark is as a rule the wildcard of a glob.
_QUERY_OF_PAIRS = re.compile(r"\?[\w%.-]+=.*", re.DOTALL)


def split_query(web_url: str) -> tuple[str, str]:
    """The URL up to its query or fragment, and the rest."""
    address = re.split(r"[?#]", web_url, maxsplit=1)[0]
    return address, web_url[len(address) :]


def without_query(path: str) -> str:
    """For a path that is not on the web."""
    return _QUERY_OF_PAIRS.sub("", path)


def has_plain_host(address: str) -> bool:
    """Whether what follows a scheme begins with a host and perhaps a port."""
    return _HOST_AND_PORT.fullmatch(address.partition("/")[0]) is not None


def _host_and_path(after_scheme: str, on_web: bool) -> str:
    address = split_query(after_scheme)[0] if on_web else without_query(after_scheme)
    if has_plain_host(address):
        return address
    # A password may hold signs that should have been quoted, so the host is what follows the last @, if that is sure.
    return "…" if "@" in after_scheme[len(address) :] else address.rpartition("@")[2]


def _safe_link(link: str, on_web: bool) -> str:
    scheme = _SCHEME.match(link)
    return scheme[0] + _host_and_path(link[scheme.end() :], on_web) if scheme else link


def safe_url(url: object) -> str:
    """The scheme, host and path of a URL, or of each in a chain such as `zip://a.csv::https://…`. A path stays."""
    text = str(url)
    web = _WEB_LINK.search(text)
    others, last = (text[: web.start()], text[web.start() :]) if web else (text, "")
    return "::".join(_safe_link(link, on_web=False) for link in others.split("::")) + _safe_link(last, on_web=True)


def safe_message(message: object) -> str:
    """Another library's message. Nothing tells where a URL ends in it, so all that could be a credential is cut."""
    before, slashes, after = str(message).partition("://")
    address, query = split_query(after)
    text = before + slashes + (_host_and_path(after, on_web=True) if "@" in query else address).rpartition("@")[2]
    text += "…" * bool(query and not text.endswith("…"))
    return re.sub(r"(\?\S|%3[Ff]).*", "…", text, flags=re.DOTALL)


def told_apart(names: Sequence[str]) -> list[str]:
    """URLs that differ only in what is hidden look alike, so those are numbered in their order."""
    totals, seen, found = Counter(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        found.append(f"{name} ({seen[name]})" if totals[name] > 1 else name)
    return found
