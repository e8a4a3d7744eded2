import datetime

import numpy as np
import pandas as pd
import pytest

import latentd


@pytest.fixture
def monitor(client, pump):
    client.fit("gmm", pump, components=2, name="monitored")
    monitor = client.put_monitor("fleet", model="monitored", entity_columns=["machine"])
    yield monitor
    monitor.delete()
    with pytest.raises(latentd.LatentdError) as raised:
        monitor.get_state()
    assert raised.value.code == "not_found"


@pytest.fixture
def fleet(pump):
    """The latest hour of two machines. The temperature of "south" is too high in its last 20 rows."""
    north = pump[:60].set_axis(pd.date_range(end=pd.Timestamp.now("UTC").floor("s"), periods=60, freq="min"))
    south = north.assign(temperature=north["temperature"] + 40 * (np.arange(60) >= 40))
    return pd.concat({"north": north, "south": south}, names=["machine", "time"])


def test_observations_score_as_stateless_call(client, monitor, fleet):
    fields = ["p_value", "expected"]
    result = monitor.send_observations(fleet, fields=fields)
    expected = client.score("monitored", fleet, fields=fields, sequence_column="machine")
    pd.testing.assert_frame_equal(result.to_frame(), expected.to_frame())
    assert result["accepted"] == monitor.send_observations(fleet)["duplicates"] == len(fleet)
    counts = {entity["entity"]["machine"]: entity["observation_count"] for entity in monitor.list_entities(limit=1)}
    assert counts == {"north": 60, "south": 60}
    assert "fleet" in [description["name"] for description in client.list_monitors()]


def test_incident_is_listed_labeled_and_rebaselined(client, monitor, fleet):
    monitor.send_observations(fleet)
    (incident,) = monitor.list_incidents(status="open", since=fleet.index[0][1])
    assert (incident["entity"], incident["columns"][0]["column"]) == ({"machine": "south"}, "temperature")
    assert incident in client.list_incidents()
    client.label_incident(incident["id"], "fault")
    assert client.get_incident(incident["id"])["feedback"] == "fault"
    assert monitor.rebaseline_entity(incident["entity"])["status"] == "normal"


def test_silence_is_added_and_deleted(monitor):
    end = datetime.datetime.now(datetime.UTC).replace(microsecond=0) + datetime.timedelta(hours=1)
    silence = monitor.add_silence(entity={"machine": "south"}, end=end)
    assert datetime.datetime.fromisoformat(silence["end"]) == end
    assert monitor.list_silences() == [silence]
    monitor.delete_silence(silence["id"])
    assert monitor.list_silences() == []
