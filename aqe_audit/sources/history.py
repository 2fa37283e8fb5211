"""An application's logs from a Spark History Server, or any one file over HTTP."""

import base64
import re
from dataclasses import dataclass, field
from http.client import HTTPException
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlsplit, urlunsplit
from urllib.request import Request, urlopen

from aqe_audit.redaction import public_url
from aqe_audit.sources.faults import RefusedError
from aqe_audit.sources.files import File
from aqe_audit.sources.streams import Chunks, chunks_of

# The server zips the log before it answers, which takes a while for a large one.
_TIMEOUT_SECONDS = 120
_APPLICATION = re.compile(
    r"(?P<proxy>.*)/(?:history|api/v1/applications)/(?P<application>[^/]+(?:/\d+)?)(?:/.*)?"
)
_EXAMPLE = "Give the address of one application, such as http://HOST:18080/history/APP_ID."


@dataclass(frozen=True, kw_only=True)
class Download(File):
    url: str = field(repr=False)

    def chunks(self) -> Chunks:
        try:
            with urlopen(_request(self.url), timeout=_TIMEOUT_SECONDS) as response:
                if response.headers.get_content_type() == "text/html":
                    raise RefusedError(
                        f"{self.name} answered with a web page, perhaps a login.",
                        f"{_EXAMPLE} Or download its event log in a browser.",
                    )
                yield from chunks_of(response)
        except HTTPError as error:
            error.close()
            raise _refusal(self.name, error.code) from None
        except (OSError, HTTPException, ValueError) as error:
            raise RefusedError(
                f"Cannot reach {self.name}: {_cause(error)}.",
                "Check the URL, and that the server is running.",
            ) from None


def download(url: str) -> File:
    return Download(name=public_url(url), url=url)


def _request(url: str) -> Request:
    parts = urlsplit(url)
    path, query = parts.path, parts.query
    if match := _APPLICATION.fullmatch(path):
        path = f"{match['proxy']}/api/v1/applications/{match['application']}/logs"
    request = Request(urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], path, query, "")))
    if parts.username is not None:
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}".encode()
        # Unredirected, so that the login never follows a redirect to another host.
        request.add_unredirected_header(
            "Authorization", f"Basic {base64.b64encode(login).decode()}"
        )
    return request


def _refusal(name: str, status: int) -> RefusedError:
    if status in (401, 403):
        return RefusedError(
            f"The server refused {name} (HTTP {status}).",
            "Put USER:PASSWORD@ before the host, or download the event log in a browser.",
        )
    if status == 404:
        return RefusedError(f"The server does not know {name} (HTTP 404).", _EXAMPLE)
    return RefusedError(
        f"The server failed on {name} (HTTP {status}).", "Look at the server's own log."
    )


def _cause(error: Exception) -> str:
    # Only the system's own wording is quoted: the rest may repeat the URL.
    reason = error.reason if isinstance(error, URLError) else error
    if isinstance(reason, TimeoutError):
        return f"no answer in {_TIMEOUT_SECONDS} seconds"
    if isinstance(reason, OSError) and reason.strerror:
        return reason.strerror
    return "the address is not valid, or the response was cut short"
