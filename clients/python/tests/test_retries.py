import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import urllib3

import latentd

GAUSSIAN = {"kind": "gaussian", "mean": [0], "variance": [1]}


class FaultyProxy(BaseHTTPRequestHandler):
    """Forwards each request, and replaces its response by the next of server.faults: a status, or a disconnection."""

    def forward_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = self.server.upstream_url + self.path
        response = urllib3.request(self.command, url, body=body, headers=dict(self.headers), retries=False)
        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault == "disconnect":
            return
        self.send_response(fault or response.status)
        self.send_header("Content-Type", "text/plain" if fault else response.headers.get("Content-Type", ""))
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(b"upstream failure" if fault else response.data)

    do_GET = do_POST = do_PUT = do_DELETE = forward_request


@pytest.fixture
def create_faulty_client(client, server_url):
    with HTTPServer(("127.0.0.1", 0), FaultyProxy) as proxy:
        proxy.upstream_url = server_url
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()

        def create_client(*faults):
            proxy.faults = list(faults)
            return latentd.Client(f"http://127.0.0.1:{proxy.server_port}", retries=1)

        yield create_client
        proxy.shutdown()


@pytest.mark.parametrize("fault", ["disconnect", 429, 502, 503])
def test_repeated_write_adds_one_version(client, create_faulty_client, fault):
    name, job_count = f"retried-{fault}", len(client.list_jobs())
    assert create_faulty_client(fault).put_model(name, GAUSSIAN)["stored_as"] == f"{name}@1"
    assert create_faulty_client(fault).fit("gaussian", [1, 2, 4], name=name).stored_as == f"{name}@2"
    assert len(client.list_jobs()) == job_count + 1


def test_repeated_observation_without_timestamp_is_added_once(client, create_faulty_client):
    client.put_model("observed", {**GAUSSIAN, "columns": ["level"]})
    monitor = client.put_monitor("retried", model="observed")
    create_faulty_client("disconnect").get_monitor("retried").send_observations({"level": 0.5})
    assert [entity["observation_count"] for entity in monitor.list_entities()] == [1]


def test_last_response_is_raised_after_retries(create_faulty_client):
    with pytest.raises(latentd.LatentdError, match="HTTP 502: upstream failure"):
        create_faulty_client(503, 502).list_models()


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [("disconnect", urllib3.exceptions.ProtocolError, "aborted"), (503, latentd.LatentdError, "503")],
)
def test_request_that_is_not_idempotent_is_sent_once(client, create_faulty_client, fault, error, message):
    client.put_model("deleted", GAUSSIAN)
    with pytest.raises(error, match=message):
        create_faulty_client(fault).delete_model("deleted")
