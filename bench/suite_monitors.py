"""Monitors on SQLite and PostgreSQL: memory, restart time, ingest rates and notification latency.

BENCH_ENTITIES overrides the entity count, and BENCH_STORE selects SQLite or PostgreSQL.
"""

import base64
import json
import os
import queue
import re
import signal
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np

from measure import format_number, print_row, print_table_header
from postgres import find_program_directory, serve_postgres
from server import WORK_DIRECTORY, Server, find_free_port, run_process
from suite_requests import parse_latency_ms, parse_rate

ENTITY_COUNT = int(os.environ.get("BENCH_ENTITIES", "100000"))
WARMUP = 300  # the default of a monitor
STEP_SECONDS = 60
BATCH_ROWS = 10_000
CLIENT_COUNT = 4
# The steps of each timed run of batches. All runs end before an entity's first refit.
TIMED_STEPS = 10
MEMORY_BYTES = 3 << 30
OBSERVATIONS = "/v1/monitors/fleet/observations?fields=accepted"


@dataclass
class Fleet:
    """Generates one series of white noise for each entity, with its own level."""

    next_step: int = 0
    start_time: int = int(time.time()) - 86_400

    def format_batch(self, entities: range, steps: range, offset: float = 0) -> bytes:
        random = np.random.default_rng([entities.start, steps.start])
        values = np.array(entities) % 100 + offset + random.normal(size=(len(steps), len(entities)))
        lines = [
            f"host-{entity},{self.start_time + STEP_SECONDS * step},{value:.3f}"
            for step, row in zip(steps, values.tolist(), strict=True)
            for entity, value in zip(entities, row, strict=True)
        ]
        return "\n".join(["host,time,load", *lines, ""]).encode()

    def take_steps(self, count: int) -> range:
        self.next_step += count
        return range(self.next_step - count, self.next_step)


def split_entities(size: int) -> list[range]:
    return [range(first, min(first + size, ENTITY_COUNT)) for first in range(0, ENTITY_COUNT, size)]


def send_batch(server: Server, body: bytes) -> int:
    reply = server.send_json("POST", OBSERVATIONS, body, "text/csv")
    if reply["duplicates"] or reply["late"]:
        raise AssertionError(f"{reply['duplicates']} duplicate and {reply['late']} late observations")
    return int(reply["accepted"])


def read_cpu_seconds(server: Server) -> float:
    user_ticks, system_ticks = Path(f"/proc/{server.pid}/stat").read_text().split()[13:15]
    return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")


def count_entities_with_models(server: Server) -> int:
    text = server.send_bytes("GET", "/metrics").decode()
    counts = re.findall(r'latentd_monitor_entities\{.*status="(\w+)"\} (\S+)', text)
    return sum(int(float(count)) for status, count in counts if status != "warming_up")


def warm_up(server: Server, fleet: Fleet) -> float:
    """Returns the seconds until every entity has a model."""
    definition = {"entity_columns": ["host"], "stale_after": "7d"}
    server.send_json("PUT", "/v1/monitors/fleet", json.dumps(definition).encode())
    start, steps = time.perf_counter(), fleet.take_steps(WARMUP)
    with ThreadPoolExecutor(2) as clients:
        groups = split_entities(BATCH_ROWS // 50)
        list(clients.map(lambda entities: send_batch(server, fleet.format_batch(entities, steps)), groups))
    deadline = time.monotonic() + 3600
    while count_entities_with_models(server) < ENTITY_COUNT:
        if time.monotonic() > deadline:
            raise RuntimeError("the entities have no models after an hour")
        time.sleep(1)
    return time.perf_counter() - start


def measure_batch_rate(server: Server, fleet: Fleet, rows_per_entity: int) -> tuple[float, float]:
    """Returns the observations per second, and the server's CPU microseconds for each.

    Each batch has `rows_per_entity` rows for each of its entities, and each client has its own entities.
    """
    step_ranges = [fleet.take_steps(rows_per_entity) for _ in range(TIMED_STEPS // rows_per_entity)]
    groups = split_entities(min(BATCH_ROWS // rows_per_entity, ENTITY_COUNT // CLIENT_COUNT))
    bodies = [[fleet.format_batch(entities, steps) for entities in groups] for steps in step_ranges]

    def run_client(index: int) -> int:
        return sum(send_batch(server, body) for step_bodies in bodies for body in step_bodies[index::CLIENT_COUNT])

    start, start_cpu_seconds = time.perf_counter(), read_cpu_seconds(server)
    with ThreadPoolExecutor(CLIENT_COUNT) as clients:
        accepted_count = sum(clients.map(run_client, range(CLIENT_COUNT)))
    cpu_seconds = read_cpu_seconds(server) - start_cpu_seconds
    return accepted_count / (time.perf_counter() - start), 1e6 * cpu_seconds / accepted_count


def measure_single_observations(server: Server, fleet: Fleet) -> tuple[float, float]:
    """Returns the requests per second on 64 connections, and their 99th percentile in milliseconds."""
    first_time = fleet.start_time + STEP_SECONDS * fleet.next_step
    with tempfile.NamedTemporaryFile("w", dir=WORK_DIRECTORY) as script:
        script.write(f"""
            local count = 0
            function request()
              local entity, step = count % {ENTITY_COUNT}, math.floor(count / {ENTITY_COUNT})
              local noise = math.sqrt(-2 * math.log(1 - math.random())) * math.cos(2 * math.pi * math.random())
              count = count + 1
              return wrk.format("POST", nil, nil, string.format('{{"data":{{"host":"host-%d","time":%d,"load":%.3f}}}}',
                entity, {first_time} + {STEP_SECONDS} * step, entity % 100 + noise))
            end""")
        script.flush()
        address = f"http://127.0.0.1:{server.port}{OBSERVATIONS}"
        command = ["wrk", "-t1", "-c64", "-d5s", "--latency", "-s", script.name, address]
        output = subprocess.check_output(command, text=True)
    if "Non-2xx" in output or "Socket errors" in output:
        raise RuntimeError(output)
    fleet.take_steps(int(re.findall(r"(\d+) requests in", output)[0]) // ENTITY_COUNT + 2)
    return parse_rate(output), parse_latency_ms(output, 99)


@contextmanager
def receive_webhooks() -> Iterator[tuple[str, queue.Queue[tuple[str, float]]]]:
    """Yields the receiver's URL, and a queue of the entity and the arrival time of each opened incident."""
    arrivals: queue.Queue[tuple[str, float]] = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def handle(self) -> None:
            with suppress(ConnectionResetError):  # the server is killed
                super().handle()

        def do_POST(self) -> None:
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if message["type"] == "incident.opened":
                arrivals.put((message["data"]["entity"]["host"], time.perf_counter()))
            self.send_response_only(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{receiver.server_port}", arrivals
        finally:
            receiver.shutdown()


def measure_webhook_delays(server: Server, fleet: Fleet, arrivals: queue.Queue[tuple[str, float]]) -> list[float]:
    """Returns the seconds from the start of a request that has a fault to its notification, for 20 entities."""
    steps, delays = fleet.take_steps(10), []
    listed = server.send_json("GET", "/v1/monitors/fleet/entities?limit=100")["entities"]
    hosts = [item["entity"]["host"] for item in listed if item["status"] == "normal"]  # without a false incident
    for entity in [int(host.removeprefix("host-")) for host in hosts[:20]]:
        body = fleet.format_batch(range(entity, entity + 1), steps, offset=100)
        start = time.perf_counter()
        send_batch(server, body)
        host, arrival_time = "", 0.0
        while host != f"host-{entity}" or arrival_time < start:
            host, arrival_time = arrivals.get(timeout=30)
        delays.append(arrival_time - start)
    return delays


def measure_store(name: str, store_settings: dict[str, str]) -> None:
    print_table_header(f"{ENTITY_COUNT:,} entities with their own models, on {name}", "measure", "result")
    fleet, port = Fleet(), find_free_port()
    with receive_webhooks() as (webhook_url, arrivals):

        def start_server() -> AbstractContextManager[Server]:
            settings = {
                "LATENTD_ADDR": f"127.0.0.1:{port}",
                "LATENTD_MEMORY_BYTES": str(MEMORY_BYTES),
                "LATENTD_WEBHOOK_URL": webhook_url,
                "LATENTD_WEBHOOK_SECRET": "whsec_" + base64.b64encode(os.urandom(32)).decode(),
            }
            return run_process([WORK_DIRECTORY / "latentd"], port, settings | store_settings)

        with start_server() as server:
            print_row(f"{WARMUP} observations and a fit for each", f"{format_number(warm_up(server, fleet))} s")
            print_row("… CPU time for each entity", f"{1e3 * read_cpu_seconds(server) / ENTITY_COUNT:.1f} ms")
            for rows_per_entity in (1, TIMED_STEPS):
                rate, cpu_microseconds = measure_batch_rate(server, fleet, rows_per_entity)
                print_row(f"observations a second, in batches of {rows_per_entity} per entity", format_number(rate))
                print_row("… latentd's CPU time for each", f"{cpu_microseconds:.1f} µs")
            rate, p99 = measure_single_observations(server, fleet)
            print_row("single observations a second; p99", f"{format_number(rate)}; {format_number(p99)} ms")
            delays = [1e3 * delay for delay in measure_webhook_delays(server, fleet, arrivals)]
            print_row("to the webhook: median; maximum", f"{statistics.median(delays):.0f}; {max(delays):.0f} ms")
            print_row("peak resident memory", f"{format_number(server.read_peak_bytes() / 2**20)} MiB")
            os.kill(server.pid, signal.SIGKILL)

        steps = fleet.take_steps(1)
        bodies = [fleet.format_batch(entities, steps) for entities in split_entities(BATCH_ROWS)]
        start = time.perf_counter()
        with start_server() as server:
            send_batch(server, bodies[0])
            print_row("from a restart after SIGKILL to the first batch", f"{time.perf_counter() - start:.1f} s")
            with ThreadPoolExecutor(CLIENT_COUNT) as clients:
                list(clients.map(lambda body: send_batch(server, body), bodies[1:]))
            print_row("… to an observation of every entity", f"{time.perf_counter() - start:.1f} s")
            if count_entities_with_models(server) != ENTITY_COUNT:
                raise AssertionError("entities lost their models in the restart")


def run_monitors() -> None:
    selected_store = os.environ.get("BENCH_STORE")
    if selected_store != "PostgreSQL":
        with tempfile.TemporaryDirectory(dir=WORK_DIRECTORY) as directory:
            measure_store("SQLite", {"LATENTD_DATA_DIR": directory})
    if selected_store != "SQLite":
        programs = find_program_directory()
        if programs is None:
            print("\nPostgreSQL is not installed, so it was skipped.")
            return
        with serve_postgres(programs) as url:
            measure_store("PostgreSQL", {"LATENTD_DATABASE_URL": url})


SUITES = {"monitors": run_monitors}
