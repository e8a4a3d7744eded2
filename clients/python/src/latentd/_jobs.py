"""Fit jobs and their results."""

import math
import time
import warnings
from dataclasses import dataclass, field
from pathlib import Path

from tqdm.auto import tqdm

from latentd._encoding import JsonObject, Payload, encode_query
from latentd._transport import LatentdError, Transport

# The duration of one long poll, and so the refresh interval of the progress bar.
_POLL_SECONDS = 0.5


class PromotionWarning(UserWarning):
    """A version was stored, but did not become current because it is worse than the current one."""


def warn_if_promotion_blocked(placement: JsonObject) -> None:
    if "promotion_blocked" in placement:
        message = f"{placement['stored_as']} was not promoted: {placement['promotion_blocked']}"
        warnings.warn(message, PromotionWarning, skip_file_prefixes=(str(Path(__file__).parent),))


@dataclass(frozen=True)
class FitResult:
    """The result of a fit. It can be passed as the model of any call."""

    job_id: str
    stored_as: str | None
    """The stored version, such as `pump@3`, if the fit had a name."""
    notes: list[str]
    model: JsonObject = field(repr=False)
    """The model document."""
    details: JsonObject = field(repr=False)
    """All fields of the job's `result`, such as `trace`, `bic`, `pipeline` and `validation`."""


class Job:
    """A fit that the server has accepted. It continues if the client disconnects."""

    def __init__(self, transport: Transport, job_id: str) -> None:
        self._transport = transport
        self.id = job_id

    def get_state(self, wait: float = 0) -> JsonObject:
        """Return the job's `status`, `progress` and other fields, after up to wait seconds for it to finish."""
        return self._transport.send("GET", ("jobs", self.id), Payload(query=encode_query({"wait": wait})))

    def cancel(self) -> None:
        self._transport.send("POST", ("jobs", self.id, "cancel"))

    def wait(self, timeout: float | None = None, progress: bool | None = None) -> FitResult:
        """Wait for the result. By default the progress bar is shown only in a terminal or a notebook.

        Raises LatentdError if the job failed or was canceled, and TimeoutError after timeout seconds.
        """
        try:
            state = self._poll_until_finished(math.inf if timeout is None else timeout, progress)
        except BaseException as error:
            error.add_note(f"The job was not canceled. Resume with client.get_job({self.id!r}).wait().")
            raise
        if state["status"] != "succeeded":
            raise LatentdError(state.get("error", {"code": "canceled", "detail": f"job {self.id} was canceled"}))
        result = state["result"]
        if "model" not in result:
            raise LatentdError({"code": "not_found", "detail": f"the model of job {self.id} was deleted"})
        warn_if_promotion_blocked(result)
        return FitResult(self.id, result.get("stored_as"), result["notes"], result["model"], result)

    def _poll_until_finished(self, timeout: float, progress: bool | None) -> JsonObject:
        deadline = time.monotonic() + timeout
        # The number of iterations is not known in advance, so the bar has no total.
        with tqdm(desc="fit", disable=None if progress is None else not progress) as bar:
            while True:
                state = self.get_state(round(max(0, min(_POLL_SECONDS, deadline - time.monotonic())), 3))
                bar.set_description(f"fit {state['kind']} ({state['status']})", refresh=False)
                if "progress" in state:
                    bar.n = state["progress"]["iteration"]
                    bar.set_postfix(objective=state["progress"]["value"], refresh=False)
                bar.refresh()
                if state["status"] not in ("queued", "running"):
                    return state
                if time.monotonic() >= deadline:
                    raise TimeoutError(f"job {self.id} is still {state['status']} after timeout={timeout} seconds")
