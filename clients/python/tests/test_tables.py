import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from server_process import REPOSITORY
from sklearn.metrics import f1_score

import latentd

GAUSSIAN = {"kind": "gaussian", "mean": [1, -2], "covariance": [[1, 0.9], [0.9, 1]]}
NAMED_GAUSSIAN = {**GAUSSIAN, "columns": ["flow, in", "température"]}
ROWS = np.array([[1, -2], [2, 0], [0, -3]])


@pytest.mark.parametrize(
    ("model", "data", "options"),
    [
        pytest.param(GAUSSIAN, ROWS, {}, id="integers"),
        pytest.param(GAUSSIAN, np.asfortranarray(ROWS, dtype=np.float32), {}, id="float32"),
        pytest.param(GAUSSIAN, ROWS.tolist(), {}, id="lists"),
        pytest.param(GAUSSIAN, pd.DataFrame(ROWS), {}, id="default-labels"),
        pytest.param(NAMED_GAUSSIAN, ROWS[:, ::-1], {"columns": ["température", "flow, in"]}, id="comma-in-option"),
        pytest.param(NAMED_GAUSSIAN, pd.DataFrame(ROWS[:, ::-1], columns=["température", "flow, in"]), {}, id="frame"),
        pytest.param(NAMED_GAUSSIAN, {"flow, in": ROWS[:, 0], "température": ROWS[:, 1]}, {}, id="mapping"),
    ],
)
def test_score_matches_scipy(client, model, data, options):
    expected = multivariate_normal(GAUSSIAN["mean"], GAUSSIAN["covariance"]).logpdf(ROWS)
    np.testing.assert_allclose(client.score(model, data, **options)["log_density"], expected, rtol=1e-12)


def test_array_is_sent_with_large_inline_model(client):
    model = {"kind": "gaussian", "mean": np.zeros(500), "covariance": np.eye(500)}
    result = client.score(model, np.zeros((1, 500)), fields=["log_density"])
    assert result["log_density"] == pytest.approx([-250 * math.log(2 * math.pi)])


def test_file_frame_and_dataset_give_same_fit(client, pump):
    client.put_dataset("pump", pump)
    fits = [client.fit("gaussian", REPOSITORY / "examples/pump.csv"), client.fit("gaussian", pump)]
    for fit in [*fits, client.fit("gaussian", dataset="pump")]:
        assert fit.model["columns"] == list(pump.columns)
        np.testing.assert_allclose(fit.model["mean"], pump.mean())
    assert [dataset["rows"] for dataset in client.list_datasets()] == [len(pump)]
    client.delete_dataset("pump")
    assert client.list_datasets() == []


@pytest.mark.parametrize("timezone", [None, "Asia/Kolkata"])
def test_time_index_orders_rows_and_labels_results(client, pump, timezone):
    pump = pump.tz_localize(None).tz_localize(timezone).rename_axis(None)
    fit = client.fit("hmm", pump, states=2, calibration="stationary")
    shuffled_scores = client.score(fit, pump.sample(frac=1, random_state=0)).to_frame()
    pd.testing.assert_frame_equal(shuffled_scores.sort_index(), client.score(fit, pump).to_frame())
    assert client.forecast(fit, pump[:3], horizon=3).to_frame("mean").index.tolist() == [0, 1, 2]


def test_named_index_level_splits_sequences(client):
    index = pd.MultiIndex.from_product(
        [pd.date_range("2026-03-01", periods=3), ["north", "south"]], names=["t", "site"]
    )
    frame = pd.DataFrame(np.tile(ROWS, (2, 1)), index, NAMED_GAUSSIAN["columns"])
    result = client.score(NAMED_GAUSSIAN, frame, sequence_column="site")
    assert [sequence["id"] for sequence in result["sequences"]] == ["north", "south"]
    assert result.to_frame().index.equals(index)


@pytest.mark.parametrize("dtype", ["float64", "Float32", "Int64", "object"])
def test_impute_returns_named_frame(client, dtype):
    client.put_model("imputer", NAMED_GAUSSIAN)
    frame = pd.DataFrame({"température": [None, 0], "flow, in": [2, 2]}, index=[7, 5], dtype=dtype)
    expected = pd.DataFrame({"flow, in": [2.0, 2.0], "température": [-1.1, 0]}, index=[7, 5])
    pd.testing.assert_frame_equal(client.impute("imputer", frame).to_frame("data"), expected)


def test_evaluate_matches_sklearn(client, pump):
    fit = client.fit("gmm", pump, components=2, name="evaluated")
    is_fault = np.arange(len(pump)) % 50 == 0
    faulty = pump.assign(temperature=pump["temperature"] + 6 * is_fault)
    metrics = client.evaluate([fit], faulty.assign(fault=is_fault), label_column="fault")
    assert metrics.loc["evaluated@1", "f1"] == pytest.approx(f1_score(is_fault, client.score(fit, faulty)["anomaly"]))


def test_masked_and_empty_rows_have_no_p_value(client):
    client.put_model("masked", GAUSSIAN)
    result = client.score("masked", np.ma.array([[50, 50], [50, 50]], mask=[[1, 1], [0, 0]]))
    assert np.isnan(result["p_value"]).tolist() == [True, False]
    assert result["anomaly"].tolist() == [False, True]


def test_infinite_numbers_are_floats_and_symbols_stay_text(client):
    model = {"kind": "categorical", "symbols": ["Infinity", "007"], "probabilities": [1, 0]}
    result = client.score(model, pd.Series(["Infinity", "007"], name="event"))
    assert result["log_density"].tolist() == [0, -math.inf]
    assert result["log_likelihood"] == -math.inf
    assert client.sample(model, 2)["data"].tolist() == [["Infinity"], ["Infinity"]]
    assert client.call("perplexity", logits=np.array([[0, 0, -math.inf]]), targets=[0])["perplexity"] == pytest.approx(
        2
    )
    divergence = client.call("kl", p=[0.5, 0.5], q=[1, 0], base=2)
    assert (divergence["kl"], divergence["unit"]) == (math.inf, "bits")


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (pd.DataFrame(ROWS, columns=["a", "a"]), ValueError, "'a' is repeated"),
        ("pump.csv", TypeError, "pathlib.Path"),
        (REPOSITORY / "README.md", ValueError, "suffix"),
        (np.array([[1j, 2]]), TypeError, "complex"),
        ([[1, math.inf]], latentd.LatentdError, "pointer /data/0/1"),
    ],
)
def test_invalid_data_is_rejected(client, data, error, message):
    with pytest.raises(error, match=message):
        client.score(GAUSSIAN, data)
