import numpy as np
import pytest
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture

from latentd.sklearn import export_model, import_model

for_each_covariance_type = pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])


@for_each_covariance_type
@pytest.mark.parametrize("component_count", [1, 2, 3])
def test_import_matches_sklearn(client, pump, covariance_type, component_count):
    estimator = GaussianMixture(component_count, covariance_type=covariance_type, random_state=0).fit(pump)
    document, reordered = import_model(estimator), pump.iloc[:, ::-1]
    np.testing.assert_allclose(client.score(document, reordered)["log_density"], estimator.score_samples(pump), 1e-8)
    responsibilities = client.predict(document, reordered)["responsibilities"]
    np.testing.assert_allclose(responsibilities, estimator.predict_proba(pump), atol=1e-8)


@for_each_covariance_type
def test_float32_parameters_are_accepted(client, covariance_type):
    generator = np.random.default_rng(0)
    rows = (generator.normal(size=(3000, 5)) + 3 * generator.integers(3, size=(3000, 1)) + 30).astype(np.float32)
    estimator = GaussianMixture(3, covariance_type=covariance_type, random_state=0).fit(rows)
    document = import_model(estimator)
    unmodified = {**document, "covariances": estimator.covariances_, "weights": estimator.weights_}
    for model in (document, unmodified):
        np.testing.assert_allclose(client.score(model, rows)["log_density"], estimator.score_samples(rows), rtol=2e-3)


@for_each_covariance_type
def test_export_matches_server(client, pump, covariance_type):
    fit = client.fit("gmm", pump, components=2, covariance_type=covariance_type)
    estimator = export_model(fit.model)
    assert estimator.covariance_type == covariance_type
    np.testing.assert_allclose(estimator.score_samples(pump), client.score(fit, pump)["log_density"], rtol=1e-8)
    assert estimator.bic(pump) == pytest.approx(fit.details["bic"])
    is_matrix = covariance_type in ("full", "tied")
    expected_precisions = np.linalg.inv(estimator.covariances_) if is_matrix else 1 / estimator.covariances_
    np.testing.assert_allclose(estimator.precisions_, expected_precisions, rtol=1e-8)


def test_models_with_another_density_are_rejected(client, pump):
    with pytest.raises(TypeError, match="BayesianGaussianMixture"):
        import_model(BayesianGaussianMixture())
    with pytest.raises(ValueError, match="not fitted"):
        import_model(GaussianMixture())
    with pytest.raises(ValueError, match="lags=1"):
        export_model(client.fit("gmm", pump, components=1, lags=1).model)
    with pytest.raises(ValueError, match="'bayesian-gmm'"):
        export_model({"kind": "bayesian-gmm"})
