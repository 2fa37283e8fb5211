"""Event logs from a Spark History Server, or any one file over HTTP."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote, urlsplit

import msgspec

from aqe_audit.redaction import public_url
from aqe_audit.sources.faults import RefusedError
from aqe_audit.sources.files import File
from aqe_audit.sources.http import NotThereError, RefusedByServerError, get
from aqe_audit.sources.streams import Chunks, peek

_API = "/api/v1/applications"
# No page of a History Server has a file's suffix.
_APPLICATION = re.compile(
    r"(?!.*\.\w+$)(?P<proxy>.*)/(?:history|api/v1/applications)"
    r"/(?P<application>[^/]+(?:/\d+)?)(?:/.*)?"
)
_SERVER = re.compile(rf"(?P<proxy>.*?)(?:{_API}/?|/history/?|/)|")


class _Attempt(msgspec.Struct, rename="camel"):
    end_time_epoch: int = 0
    last_updated_epoch: int = 0


class _Application(msgspec.Struct):
    id: str
    attempts: list[_Attempt] = []


@dataclass(frozen=True, kw_only=True)
class Download(File):
    url: str = field(repr=False)

    def chunks(self) -> Chunks:
        page = _APPLICATION.fullmatch(urlsplit(self.url).path)
        if page is None:
            return get(self.url, self.name)
        logs = _at(self.url, f"{page['proxy']}{_API}/{page['application']}/logs")
        try:
            return peek(get(logs, self.name, with_token=True), 1)[1]
        except RefusedByServerError as refusal:
            if self.listed or _API in page[0]:
                raise
            return self._as_a_file(refusal)

    def _as_a_file(self, refusal: RefusedError) -> Chunks:
        """Other servers have folders that are called `history`, too."""
        try:
            return peek(get(self.url, self.name), 1)[1]
        except RefusedByServerError as error:
            raise (error if isinstance(refusal, NotThereError) else refusal) from None


def downloads(url: str) -> list[File]:
    """The applications at a History Server's address, or else the one thing that it names."""
    try:
        path = urlsplit(url).path
    except ValueError:
        raise RefusedError(f"{public_url(url)} is not a valid URL.", "Check it.") from None
    server = None if _APPLICATION.fullmatch(path) else _SERVER.fullmatch(path)
    listed = _applications(url, server["proxy"] or "") if server else None
    return [Download(name=public_url(url), url=url)] if listed is None else listed


def _applications(url: str, proxy: str) -> list[File] | None:
    """None if it is no History Server."""
    try:
        answer = b"".join(get(_at(url, proxy + _API), public_url(url), with_token=True))
        applications = msgspec.json.decode(answer, type=list[_Application])
    except (NotThereError, msgspec.DecodeError, RecursionError):
        return None
    files: list[File] = []
    for application in sorted(applications, key=lambda application: application.id):
        page = _at(url, f"{proxy}{_API}/{quote(application.id, safe='')}")
        times = (max(each.end_time_epoch, each.last_updated_epoch) for each in application.attempts)
        modified = max(times, default=0) / 1000
        name = public_url(page).replace(_API, "/history")
        files.append(Download(name=name, url=page, listed=True, modified=modified or None))
    return files


def _at(url: str, path: str) -> str:
    return urlsplit(url)._replace(path=path).geturl()
