"""The response to a call, as arrays and DataFrames."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from latentd._encoding import Data, JsonObject

# The dtype of each field that has one element for each row. Under object, the cells are numbers or the user's text.
_ROW_DTYPES: dict[str, type] = {
    **dict.fromkeys(["log_density", "p_value", "anomaly_score", "lower", "upper", "sd", "variance"], float),
    **dict.fromkeys(["responsibilities", "filtered", "smoothed", "state_probabilities", "probabilities"], float),
    **dict.fromkeys(["latent", "reconstruction", "noise", "gradient", "next"], float),
    **dict.fromkeys(["component", "path"], int),
    **dict.fromkeys(["data", "mean", "expected", "label", "sequence"], object),
    "anomaly": bool,
}
# The matrices whose columns are those of the model.
_MODEL_COLUMN_FIELDS = frozenset({"data", "mean", "sd", "expected", "lower", "upper", "reconstruction"})


class Result(Mapping[str, Any]):
    """The fields of a response. Those that have one element for each row are NumPy arrays."""

    def __init__(
        self, reply: JsonObject, data: Data | None = None, get_columns: Callable[[], Sequence[str]] = list
    ) -> None:
        """The rows of reply correspond to those of data, if given. get_columns returns the model's column names."""
        self._fields = {
            name: _convert_rows(name, value) if name in _ROW_DTYPES and isinstance(value, list) else value
            for name, value in reply.items()
        }
        self._input_index = data.index if isinstance(data, pd.DataFrame | pd.Series) else None
        self._get_columns = get_columns

    def __getitem__(self, name: str) -> Any:
        return self._fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        return f"Result({self._fields!r})"

    def to_frame(self, *names: str) -> pd.DataFrame:
        """Return the named fields, or else all that have one element for each row, with the index of the input.

        A matrix gives one column `{field}_{column}` for each of its columns, and `data` gives plain column names.
        """
        arrays: dict[str, npt.NDArray[Any]] = {
            name: self[name] for name in names or self if names or isinstance(self[name], np.ndarray)
        }
        if not arrays or not all(isinstance(array, np.ndarray) for array in arrays.values()):
            raise ValueError(f"to_frame needs fields with one element for each row, not {list(names or self)}")
        needs_names = any(array.ndim == 2 and name in _MODEL_COLUMN_FIELDS for name, array in arrays.items())
        model_columns = self._get_columns() if needs_names else []
        columns: list[tuple[str, npt.NDArray[Any]]] = []
        for name, array in arrays.items():
            if array.ndim == 1:
                columns.append((name, array))
                continue
            is_named = name in _MODEL_COLUMN_FIELDS and len(model_columns) == array.shape[1]
            prefix = "" if is_named and name == "data" else f"{name}_"
            labels = model_columns if is_named else range(array.shape[1])
            columns += [(f"{prefix}{label}", values) for label, values in zip(labels, array.T, strict=True)]
        # Positional keys keep both columns if a model column is named as a field.
        frame = pd.DataFrame(dict(enumerate(values for _, values in columns))).infer_objects()
        frame.columns = pd.Index([label for label, _ in columns])
        if self._input_index is not None and len(self._input_index) == len(frame):
            frame.index = self._input_index
        elif len(self.get("row_labels", ())) == len(frame):
            frame.index = pd.Index(self.get("row_labels", []))
        return frame


def get_result_columns(document: JsonObject) -> list[str]:
    """Return the names of the columns that a model's results describe, if it has them."""
    # A regression's columns include its inputs, but its results describe only the target.
    return [] if document["kind"] == "regression" else list(document.get("columns", []))


def _convert_rows(name: str, rows: list[Any]) -> npt.NDArray[Any]:
    """Convert rows to an array. Null is NaN among numbers, and false in `anomaly`."""
    array: npt.NDArray[Any] = np.array(rows, dtype=_ROW_DTYPES[name])
    if array.dtype != object or name == "label" or any(isinstance(cell, str) for cell in array.flat):
        return array
    return array.astype(int if name == "sequence" else float)
