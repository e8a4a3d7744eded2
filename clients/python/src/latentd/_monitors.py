"""Monitors, which keep one stream for each entity on the server."""

from collections.abc import Mapping

from latentd._encoding import Data, JsonObject, encode_request
from latentd._result import Result, get_result_columns
from latentd._transport import Transport, create_idempotency_key


class Monitor:
    """A reference to a monitor on the server."""

    def __init__(self, transport: Transport, name: str) -> None:
        self._transport = transport
        self._path = ("monitors", name)
        self.name = name

    def get_state(self) -> JsonObject:
        """Return the monitor's settings and entity counts."""
        return self._transport.send("GET", self._path)

    def send_observations(self, data: Data, **options: object) -> Result:
        """Score data, and add it to the streams of its entities."""
        path, payload = (*self._path, "observations"), encode_request(data, options)
        reply = self._transport.send("POST", path, payload, idempotency_key=create_idempotency_key())
        return Result(reply, data, self._get_columns)

    def list_entities(self, **filters: object) -> list[JsonObject]:
        return list(self._transport.list_items((*self._path, "entities"), filters))

    def list_incidents(self, **filters: object) -> list[JsonObject]:
        return list(self._transport.list_items(("incidents",), {**filters, "monitor": self.name}))

    def rebaseline_entity(self, entity: Mapping[str, str] | None = None) -> JsonObject:
        """Accept the present level of the entity with these labels as normal."""
        payload = encode_request(None, {"entity": entity})
        return self._transport.send("POST", (*self._path, "rebaseline"), payload, is_idempotent=False)

    def add_silence(self, **fields: object) -> JsonObject:
        """Mute a period, and exclude it from training."""
        payload = encode_request(None, fields)
        return self._transport.send("POST", (*self._path, "silences"), payload, is_idempotent=False)

    def list_silences(self) -> list[JsonObject]:
        return list(self._transport.list_items((*self._path, "silences"), {}))

    def delete_silence(self, silence_id: str) -> None:
        self._transport.send("DELETE", (*self._path, "silences", silence_id), is_idempotent=False)

    def delete(self) -> None:
        self._transport.send("DELETE", self._path, is_idempotent=False)

    def _get_columns(self) -> list[str]:
        state = self.get_state()
        if state.get("model"):
            return get_result_columns(self._transport.send("GET", ("models", state["model"])))
        return list(state.get("modelled_columns", []))
