import numpy as np
import pytest
from hmmlearn.hmm import GMMHMM, CategoricalHMM, GaussianHMM, PoissonHMM

from latentd.hmmlearn import export_model, import_model

COVARIANCE_TYPES = ["full", "tied", "diag", "spherical"]
STATES = np.arange(400) // 25 % 2


def generate_rows(emission):
    generator = np.random.default_rng(0)
    if emission == "categorical":  # 12 symbols, so that their text order differs from their numeric order
        return (generator.integers(8, size=len(STATES)) + 4 * STATES)[:, None]
    if emission == "poisson":
        return generator.poisson(np.array([[1, 9], [6, 2]])[STATES])
    noise = generator.normal(size=(len(STATES), 3)) @ [[1, 0.5, 0], [0, 1, 0.3], [0, 0, 2]]
    return noise * (1 + STATES[:, None]) + 20 * STATES[:, None] + generator.choice([0, 5], size=(len(STATES), 1))


def assert_same_inference(client, document, estimator, rows):
    smoothed = client.call("smooth", rows, model=document)
    assert smoothed["log_likelihood"] == pytest.approx(estimator.score(rows), rel=1e-7)
    np.testing.assert_allclose(smoothed["smoothed"], estimator.predict_proba(rows), atol=1e-6)
    np.testing.assert_array_equal(client.call("viterbi", rows, model=document)["path"], estimator.predict(rows))


@pytest.mark.parametrize(
    ("emission", "estimator"),
    [
        *(pytest.param("gaussian", GaussianHMM(2, name), id=f"gaussian-{name}") for name in COVARIANCE_TYPES),
        *(pytest.param("gmm", GMMHMM(2, 2, covariance_type=name), id=f"gmm-{name}") for name in COVARIANCE_TYPES),
        pytest.param("categorical", CategoricalHMM(2), id="categorical"),
        pytest.param("poisson", PoissonHMM(2), id="poisson"),
    ],
)
def test_import_matches_hmmlearn(client, emission, estimator):
    rows = generate_rows(emission)
    estimator.set_params(random_state=1, n_iter=5).fit(rows)
    document = import_model(estimator, keep_start=True)
    assert_same_inference(client, document, estimator, rows)
    assert export_model(document).score(rows) == pytest.approx(estimator.score(rows))


@pytest.mark.parametrize(
    ("emission", "covariance_type"),
    [
        *((emission, name) for emission in ("gaussian", "gmm") for name in COVARIANCE_TYPES),
        ("categorical", None),
        ("poisson", None),
    ],
)
def test_export_matches_server(client, emission, covariance_type):
    rows = generate_rows(emission)
    fit = client.fit("hmm", rows, states=2, emission=emission, covariance_type=covariance_type)
    estimator = export_model(fit.model)
    assert getattr(estimator, "covariance_type", None) == covariance_type
    assert_same_inference(client, fit.model, estimator, rows)


def test_import_accepts_stream_that_begins_in_any_state(client):
    rows = generate_rows("gaussian")
    estimator = GaussianHMM(2, "full", random_state=1).fit(rows)
    assert estimator.startprob_.max() == pytest.approx(1)
    for keep_start in (False, True):
        client.put_model("start", import_model(estimator, keep_start=keep_start))
        assert client.score("start", rows[STATES == 1][:1])["anomaly"].tolist() == [keep_start]
    initial = np.array(import_model(estimator)["initial"])
    np.testing.assert_allclose(initial @ estimator.transmat_, initial)


@pytest.mark.parametrize(("params", "expected_initial"), [("stmc", [0.5, 0.5]), ("tmc", [1, 0])])
def test_import_of_absorbing_chain_keeps_only_fixed_start(params, expected_initial):
    estimator = GaussianHMM(2, params=params, init_params="c")
    estimator.startprob_, estimator.transmat_ = np.array([1.0, 0]), np.array([[0.9, 0.1], [0, 1]])
    estimator.means_ = np.array([[0.0] * 3, [20.0] * 3])
    assert import_model(estimator.fit(generate_rows("gaussian")[:50]))["initial"] == expected_initial


def test_export_widens_covariance_type_that_emissions_violate(client):
    emissions = [
        {"kind": "gaussian", "mean": [0, 0], "variance": [1, 2]},
        {"kind": "gaussian", "mean": [3, 3], "covariance": [[1, 0.5], [0.5, 1]]},
    ]
    document = {"kind": "hmm", "initial": [0.5, 0.5], "transition": [[0.9, 0.1], [0.2, 0.8]], "emissions": emissions}
    estimator = export_model({**document, "covariance_type": "diag"})
    assert_same_inference(client, document, estimator, generate_rows("poisson").astype(float))
    with pytest.raises(ValueError, match="student-t"):
        export_model({**document, "emissions": [{"kind": "student-t"}]})
