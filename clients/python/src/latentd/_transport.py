"""HTTP requests, retries and errors."""

import json
import uuid
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlencode

import urllib3

from latentd._encoding import JsonObject, Payload, encode_query

# The fields in which the server writes an infinite number as a string. In any other, "Infinity" is the user's text.
_REAL_FIELDS = frozenset(
    {"log_likelihood", "log_probability", "entropy", "cross_entropy", "kl", "standard_error", "perplexity", "z"}
    | {"elbo", "expected_log_joint"}
)
_TRANSIENT_STATUSES = (429, 502, 503, 504)
_BACKOFF_SECONDS = 0.5
_MAX_ERROR_TEXT_LENGTH = 500
_NO_PAYLOAD = Payload()


class LatentdError(Exception):
    """An error response, or a job that failed or was canceled. `problem` holds all fields of the error."""

    def __init__(self, problem: JsonObject) -> None:
        super().__init__(problem)
        self.problem = problem
        self.code: str | None = problem.get("code")
        self.status: int | None = problem.get("status")
        self.pointer: str | None = problem.get("pointer")

    def __str__(self) -> str:
        location = ", ".join(
            f"{key} {self.problem[key]}" for key in ("pointer", "line", "column") if key in self.problem
        )
        return f"{self.problem['detail']} ({location})" if location else str(self.problem["detail"])


class _UnprocessedRetry(urllib3.Retry):
    """A policy that ignores Retry-After on a 503, after which the request may have taken effect."""

    RETRY_AFTER_STATUS_CODES = frozenset({429})


class Transport:
    """A thread-safe connection pool for one server."""

    def __init__(self, url: str, api_key: str | None, timeout: float, retries: int, ca_file: str | None) -> None:
        if urllib3.util.parse_url(url).scheme not in ("http", "https"):
            raise ValueError(f"url must begin with http:// or https://, not {url!r}")
        self._url = url.rstrip("/")
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._pool = urllib3.PoolManager(timeout=timeout, ca_certs=ca_file)
        policy: dict[str, Any] = {
            "total": retries,
            "other": 0,  # such as a certificate that is not trusted
            "allowed_methods": None,
            "backoff_factor": _BACKOFF_SECONDS,
            "backoff_jitter": _BACKOFF_SECONDS,
            "raise_on_status": False,
        }
        self._idempotent_retry = urllib3.Retry(status_forcelist=_TRANSIENT_STATUSES, **policy)
        self._unprocessed_retry = _UnprocessedRetry(read=False, **policy)

    def close(self) -> None:
        self._pool.clear()

    def send(
        self,
        method: str,
        path: tuple[str, ...],
        payload: Payload = _NO_PAYLOAD,
        *,
        is_idempotent: bool = True,
        idempotency_key: str | None = None,
    ) -> JsonObject:
        """Send a request to /v1/ followed by the segments of path, and return its JSON response.

        Unless is_idempotent is true, the request is repeated only if the server cannot have processed it.
        """
        url = "/".join([self._url, "v1", *map(_encode_segment, path)])
        if payload.query:
            url += "?" + urlencode(payload.query)
        headers = dict(self._headers)
        if payload.body is not None:
            headers["Content-Type"] = payload.media_type
        if idempotency_key is not None:
            headers["Idempotency-Key"] = idempotency_key
        retry = self._idempotent_retry if is_idempotent else self._unprocessed_retry
        response = self._pool.request(method, url, body=payload.body, headers=headers, retries=retry, redirect=False)
        if response.status >= HTTPStatus.MULTIPLE_CHOICES:
            raise LatentdError(_decode_problem(response))
        reply: JsonObject = json.loads(response.data or b"{}", object_hook=_decode_infinities)
        return reply

    def list_items(self, path: tuple[str, ...], filters: Mapping[str, object]) -> Iterator[JsonObject]:
        """Yield the items of every page. They are in the field that is named as the last segment of path."""
        cursor = None
        while True:
            page = self.send("GET", path, Payload(query=encode_query({**filters, "cursor": cursor})))
            yield from page[path[-1]]
            cursor = page.get("next_cursor")
            if cursor is None:
                return


def create_idempotency_key() -> str:
    return str(uuid.uuid4())


def _encode_segment(segment: str) -> str:
    if segment in ("", ".", ".."):  # URL normalization would remove it, and so address another resource
        raise ValueError(f"{segment!r} is not a valid name")
    return quote(segment, safe="@")


def _decode_problem(response: urllib3.BaseHTTPResponse) -> JsonObject:
    if response.headers.get("Content-Type", "").startswith("application/problem+json"):
        problem: JsonObject = response.json()
        return problem
    text = response.data.decode(errors="replace")[:_MAX_ERROR_TEXT_LENGTH]
    return {"status": response.status, "detail": f"HTTP {response.status}: {text}"}


def _decode_infinities(fields: JsonObject) -> JsonObject:
    for name in _REAL_FIELDS.intersection(fields):
        if fields[name] in ("Infinity", "-Infinity"):
            fields[name] = float(fields[name])
    return fields
