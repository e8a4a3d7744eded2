import pickle

import numpy as np
import pytest

import latentd


def test_fit_shows_progress_only_if_requested(client, pump, capsys):
    fit = client.fit("gmm", pump, components=2, name="progress")
    assert fit.stored_as == "progress@1"
    assert capsys.readouterr().err == ""
    assert client.get_job(fit.job_id).wait(progress=True).model == client.get_model("progress")
    assert "fit gmm (succeeded)" in capsys.readouterr().err


def test_wait_times_out_and_reports_cancellation(client):
    rows = np.random.default_rng(0).normal(size=(20_000, 4))
    job = client.submit_fit("gmm", rows, components=8, tolerance=0, max_iterations=1_000_000, accelerate=False)
    with pytest.raises(TimeoutError, match=job.id):
        job.wait(timeout=0.1)
    assert job.get_state()["status"] in ("queued", "running")
    job.cancel()
    with pytest.raises(latentd.LatentdError) as raised:
        job.wait()
    assert raised.value.code == "canceled"


def test_fit_waits_beyond_one_poll(client, capsys):
    rows = np.random.default_rng(0).normal(size=(2000, 2))
    options = {"tolerance": 0, "max_iterations": 1_000_000, "accelerate": False, "restarts": 1, "time_limit": 1.2}
    fit = client.fit("gmm", rows, components=8, progress=True, **options)
    assert fit.details["stop"] == "time_limit"
    assert "objective=" in capsys.readouterr().err


def test_failed_job_raises_its_error(client):
    job = client.submit_fit("gmm", [1, 1, 1, 5, 5, 5], components=2, variance_floor=0)
    with pytest.raises(latentd.LatentdError, match="variance_floor"):
        job.wait()


def test_error_has_fields_of_problem(client, pump):
    with pytest.raises(latentd.LatentdError, match='did you mean "components"') as raised:
        client.fit("gmm", pump, compnents=2)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.status, error.code, error.pointer) == (422, "invalid", "/compnents")
    with pytest.raises(latentd.LatentdError) as raised:
        latentd.Client(api_key="another-key").list_models()
    assert raised.value.status == 401


def test_versions_are_promoted_listed_and_deleted(client, pump):
    client.fit("gaussian", pump, name="versions")
    with pytest.warns(latentd.PromotionWarning, match="versions@2 was not promoted"):
        blocked = client.fit("gaussian", pump[:30], name="versions")
    assert client.score(blocked, pump[:1])["model"] == "versions@2"
    client.promote_version("versions", 2)
    assert {row["version"]: row["current"] for row in client.list_versions("versions")} == {1: False, 2: True}
    assert client.list_jobs(limit=1, status="succeeded") == client.list_jobs(status="succeeded")
    with pytest.raises(latentd.LatentdError):
        client.delete_model("versions?")
    with pytest.raises(ValueError, match="not a valid name"):
        client.delete_model("..")
    client.delete_model("versions")
    assert "versions" not in [model["name"] for model in client.list_models()]
