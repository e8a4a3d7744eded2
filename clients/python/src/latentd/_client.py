"""The routes of the HTTP API as methods."""

import os
from collections.abc import Sequence
from typing import Literal, Self

import pandas as pd

from latentd._encoding import Data, JsonObject, Payload, encode_request
from latentd._jobs import FitResult, Job, warn_if_promotion_blocked
from latentd._monitors import Monitor
from latentd._result import Result, get_result_columns
from latentd._transport import Transport, create_idempotency_key

type Model = str | JsonObject | FitResult
"""The name of a stored model (`pump` or `pump@3`), a model document, or the result of a fit."""


class Client:
    """A client of one server. Keyword options of its methods are the fields of the HTTP API, which validates them."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 300,
        retries: int = 5,
        ca_file: str | None = None,
    ) -> None:
        """url defaults to $LATENTD_URL or else http://localhost:8080, and api_key to $LATENTD_API_KEY.

        timeout limits each socket operation, in seconds. ca_file replaces the system's root certificates.
        """
        url = url or os.environ.get("LATENTD_URL", "http://localhost:8080")
        self._transport = Transport(url, api_key or os.environ.get("LATENTD_API_KEY"), timeout, retries, ca_file)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    # Fitting

    def fit(
        self,
        kind: str,
        data: Data | None = None,
        *,
        timeout: float | None = None,
        progress: bool | None = None,
        idempotency_key: str | None = None,
        **options: object,
    ) -> FitResult:
        """Fit a model and wait for it, as submit_fit followed by Job.wait."""
        return self.submit_fit(kind, data, idempotency_key=idempotency_key, **options).wait(timeout, progress)

    def submit_fit(
        self, kind: str, data: Data | None = None, *, idempotency_key: str | None = None, **options: object
    ) -> Job:
        """Queue a fit. Requests with one idempotency_key create one job; the default is a new key for this call."""
        payload, key = _encode_call(data, options), idempotency_key or create_idempotency_key()
        return self.get_job(self._transport.send("POST", ("fit", kind), payload, idempotency_key=key)["id"])

    def get_job(self, job_id: str) -> Job:
        """Return a reference to a job, without a request."""
        return Job(self._transport, job_id)

    def list_jobs(self, **filters: object) -> list[JsonObject]:
        return list(self._transport.list_items(("jobs",), filters))

    # Stateless calls

    def call(self, operation: str, data: Data | None = None, **options: object) -> Result:
        """Send POST /v1/{operation}, such as `kl` or `perplexity`."""
        reply = self._transport.send("POST", (operation,), _encode_call(data, options))
        model = options.get("model")

        def get_columns() -> list[str]:
            document = model.model if isinstance(model, FitResult) else model
            if isinstance(document, str):
                document = self.get_model(reply["model"])
            return get_result_columns(document) if isinstance(document, dict) else []

        if operation == "forecast":  # its rows follow those of data
            reply.pop("row_labels", None)
            data = None
        return Result(reply, data, get_columns)

    def score(self, model: Model, data: Data | None = None, **options: object) -> Result:
        """Compute the log density, p-value and anomaly flag of each row."""
        return self.call("score", data, model=model, **options)

    def predict(self, model: Model, data: Data | None = None, **options: object) -> Result:
        """Infer the latent variables or the target of each row."""
        return self.call("predict", data, model=model, **options)

    def forecast(self, model: Model, data: Data | None = None, **options: object) -> Result:
        """Predict the `horizon` rows that follow data."""
        return self.call("forecast", data, model=model, **options)

    def impute(self, model: Model, data: Data | None = None, **options: object) -> Result:
        """Replace each missing value by its conditional mean."""
        return self.call("impute", data, model=model, **options)

    def sample(self, model: Model, count: int = 1, **options: object) -> Result:
        """Draw count samples from the model."""
        return self.call("sample", None, model=model, count=count, **options)

    def evaluate(self, models: Sequence[str | FitResult], data: Data | None = None, **options: object) -> pd.DataFrame:
        """Compare stored models with the labels in `label_column`. Return one row of metrics for each version.

        The response's notes are in `attrs["notes"]`.
        """
        if isinstance(models, str):
            raise TypeError(f"models must be a list, such as [{models!r}]")
        result = self.call("evaluate", data, models=[_resolve_fit(model) for model in models], **options)
        metrics = pd.DataFrame(result["models"]).set_index("model")
        metrics.attrs["notes"] = result.get("notes", [])
        return metrics

    # Stored models and datasets

    def get_model(self, name: str) -> JsonObject:
        return self._transport.send("GET", ("models", name))

    def put_model(self, name: str, document: JsonObject, *, promote: bool | None = None) -> JsonObject:
        """Store document as the next version of name. The response has `stored_as` and `promoted`."""
        placement = self._put(("models", name), encode_request(None, {**document, "promote": promote}))
        warn_if_promotion_blocked(placement)
        return placement

    def promote_version(self, name: str, version: int) -> None:
        self._put(("models", name, "current"), encode_request(None, {"version": version}))

    def list_models(self, **filters: object) -> list[JsonObject]:
        return list(self._transport.list_items(("models",), filters))

    def list_versions(self, name: str) -> list[JsonObject]:
        return list(self._transport.list_items(("models", name, "versions"), {}))

    def delete_model(self, name: str) -> None:
        """Delete every version of `pump`, or only `pump@3`."""
        self._transport.send("DELETE", ("models", name), is_idempotent=False)

    def put_dataset(self, name: str, data: Data, **options: object) -> JsonObject:
        return self._put(("datasets", name), encode_request(data, options))

    def list_datasets(self) -> list[JsonObject]:
        return list(self._transport.list_items(("datasets",), {}))

    def delete_dataset(self, name: str) -> None:
        self._transport.send("DELETE", ("datasets", name), is_idempotent=False)

    # Monitors

    def put_monitor(self, name: str, **settings: object) -> Monitor:
        """Create a monitor, or replace its settings."""
        self._put(("monitors", name), encode_request(None, settings))
        return self.get_monitor(name)

    def get_monitor(self, name: str) -> Monitor:
        """Return a reference to a monitor, without a request."""
        return Monitor(self._transport, name)

    def list_monitors(self) -> list[JsonObject]:
        return list(self._transport.list_items(("monitors",), {}))

    def list_incidents(self, **filters: object) -> list[JsonObject]:
        return list(self._transport.list_items(("incidents",), filters))

    def get_incident(self, incident_id: str) -> JsonObject:
        return self._transport.send("GET", ("incidents", incident_id))

    def label_incident(self, incident_id: str, label: Literal["fault", "normal"]) -> JsonObject:
        """Record feedback. The rows of a `normal` incident return to the training data."""
        payload = encode_request(None, {"label": label})
        return self._transport.send("POST", ("incidents", incident_id, "feedback"), payload)

    def _put(self, path: tuple[str, ...], payload: Payload) -> JsonObject:
        return self._transport.send("PUT", path, payload, idempotency_key=create_idempotency_key())


def _encode_call(data: Data | None, options: dict[str, object]) -> Payload:
    return encode_request(data, {name: _resolve_fit(value) for name, value in options.items()})


def _resolve_fit(value: object) -> object:
    """Replace a FitResult by its stored version, or else its document."""
    return (value.stored_as or value.model) if isinstance(value, FitResult) else value
