"""The three networks: the accuracy of their default fits, and their epoch time compared with PyTorch's."""

import csv
import json
import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import nn

import server as service
from measure import format_number, print_row, print_summary, print_table_header, time_call
from server import Array, Document, Server, serve

SEED = int(os.environ.get("BENCH_SEED", time.time()))


def call_endpoint(server: Server, name: str, **options: object) -> Document:
    return server.send_json("POST", f"/v1/{name}", json.dumps(options).encode())


@dataclass
class Shape:
    name: str
    curve: Callable[[Array], Array]  # of positions from 0 to 1, which are evenly spaced along it
    low_density_point: list[float]


def compute_ring_points(position: Array) -> Array:
    return np.column_stack([np.cos(2 * np.pi * position), np.sin(2 * np.pi * position)])


def compute_moon_points(position: Array) -> Array:
    return compute_ring_points(position) + np.outer(position >= 0.5, [1, 0.5])


RING, MOONS = Shape("ring", compute_ring_points, [0, 0]), Shape("moons", compute_moon_points, [0.5, 0.25])


def evaluate_shape(server: Server, kind: str, shape: Shape, rows: int, noise: float) -> None:
    """Fits noisy points on `shape` and prints sample quality. Each column has a different scale and offset."""
    arcs, sample_count = 40, 8000
    random = np.random.default_rng([SEED, rows])
    unit = 10 ** random.uniform(-4, 4, 2)
    offset = 100 * unit * random.normal(size=2)
    points = shape.curve(random.random(rows + 2000)) + noise * random.normal(size=(rows + 2000, 2))
    server.upload("shape", offset + unit * points[:rows])
    seconds, _ = time_call(lambda: server.fit(kind, dataset="shape", name="shape"))

    positions = (np.arange(4000) + 0.5) / 4000
    samples = (np.array(call_endpoint(server, "sample", model="shape", count=sample_count)["data"]) - offset) / unit
    distances, nearest = KDTree(shape.curve(positions)).query(samples)
    is_near_curve = distances <= 3 * noise
    counts, _ = np.histogram(positions[nearest[is_near_curve]], arcs, (0, 1))
    scores = call_endpoint(
        server,
        "score",
        model="shape",
        data=(offset + unit * np.vstack([shape.low_density_point, points[rows:]])).tolist(),
    )
    print_row(
        kind,
        f"{shape.name}, {rows:,} rows, noise {noise}",
        f"**{is_near_curve.mean():.1%}**",
        f"{counts.min() * arcs / sample_count:.0%}",
        f"{scores['p_value'][0]:.1g}",
        f"{np.mean(scores['anomaly'][1:]):.1%}",
        format_number(seconds),
    )


def run_shapes() -> None:
    print_table_header(
        f"Default fits to curves, in random units (seed {SEED})",
        *["model", "data", "samples within 3 sds", "emptiest of 40 arcs, relative to expected", "p-value of the hole"],
        *["false alarms at 1%", "fit, s"],
    )
    with serve() as server:
        for kind in ("vae", "diffusion"):
            for shape, rows, noise in [
                (RING, 2_000, 0.05),
                (RING, 20_000, 0.1),
                (MOONS, 1_000, 0.05),
                (MOONS, 5_000, 0.08),
            ]:
                evaluate_shape(server, kind, shape, rows, noise)


def run_hdfs() -> None:
    if service.public_data_directory is None:
        return
    normal_count, abnormal_count = 553_366, 16_838  # of the published test
    directory = service.public_data_directory / "hdfs"
    training = [line.split() for line in (directory / "hdfs_train").read_text().splitlines()]
    with (directory / "robust_log_valid.csv").open() as file:
        labeled = list(csv.DictReader(file))
    sequences, abnormal = [r["Sequence"].split() for r in labeled], np.array([r["label"] == "1" for r in labeled])
    print_table_header(
        "A default language-model on HDFS logs, at false_alarm_rate=0.0005",
        *["seed", "abnormal flagged", "normal flagged", "weighted F1", "fit, s"],
    )
    with serve() as server:
        for seed in range(5):
            seconds, _ = time_call(partial(server.fit, "language-model", sequences=training, name="hdfs", seed=seed))
            response = call_endpoint(server, "score", model="hdfs", sequences=sequences, false_alarm_rate=0.0005)
            flagged = np.array([sequence["anomaly"] for sequence in response["sequences"]])
            recall, false_alarms = flagged[abnormal].mean(), flagged[~abnormal].mean()
            f1 = 2 * recall / (1 + recall + false_alarms * normal_count / abnormal_count)
            print_row(seed, f"{recall:.1%}", f"{false_alarms:.1%}", f"**{f1:.3f}**", format_number(seconds))


class Peer(nn.Module):  # type: ignore[misc, unused-ignore]  # the checker may have no PyTorch
    """A fitted document's network in PyTorch. `forward` returns the loss of a batch."""

    def build_examples(self, rows: Array) -> torch.Tensor:
        return torch.tensor((rows - rows.mean(axis=0)) / rows.std(axis=0))


def build_network(layers: list[Document]) -> nn.Sequential:
    stack: list[nn.Module] = []
    for layer in layers:
        stack += [nn.Linear(len(layer["weights"][0]), len(layer["biases"])), nn.SiLU()]
    return nn.Sequential(*stack[:-1])


class Vae(Peer):
    def __init__(self, model: Document) -> None:
        super().__init__()
        self.encoder, self.decoder = build_network(model["encoder"]), build_network(model["decoder"])
        self.log_noise = nn.Parameter(torch.zeros(len(model["log_noise"])))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        mean, log_sd = self.encoder(x).chunk(2, dim=1)
        sd = log_sd.exp()
        residuals = (x - self.decoder(mean + sd * torch.randn_like(sd))) / self.log_noise.exp()
        divergence = ((mean.square() + sd.square()) / 2 - log_sd).sum()
        loss: torch.Tensor = (residuals.square().sum() / 2 + divergence) / len(x) + self.log_noise.sum()
        return loss


class Diffusion(Peer):
    """The mean squared error of the noise, which is cheaper to compute than latentd's ELBO."""

    def __init__(self, model: Document) -> None:
        super().__init__()
        self.layers = build_network(model["layers"])
        alpha_bar = torch.cumprod(1 - torch.tensor(model["beta"]), 0)[:, None]
        self.signal, self.noise = alpha_bar.sqrt(), (1 - alpha_bar).sqrt()
        time_embedding_size = len(model["layers"][0]["weights"][0]) - len(model["centres"])
        self.time_embedding = torch.cos(math.pi * alpha_bar * torch.arange(1, time_embedding_size + 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        t, eps = torch.randint(len(self.time_embedding), (len(x),)), torch.randn_like(x)
        noisy = self.signal[t] * x + self.noise[t] * eps
        return nn.functional.mse_loss(self.layers(torch.cat([noisy, self.time_embedding[t]], dim=1)), eps)


class LanguageModel(Peer):
    def __init__(self, model: Document) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(model["embeddings"]), model["embedding_size"])
        self.layers, self.context = build_network(model["layers"]), model["context"]

    def build_examples(self, rows: Array) -> torch.Tensor:
        tokens = nn.functional.pad(torch.tensor(rows[:, 0]).long(), (self.context, 0))
        return tokens.unfold(0, self.context + 1, 1).contiguous()

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        return nn.functional.cross_entropy(self.layers(self.embedding(windows[:, :-1]).flatten(1)), windows[:, -1])


PEERS: dict[str, Callable[[Document], Peer]] = {"vae": Vae, "diffusion": Diffusion, "language-model": LanguageModel}
FIT_OPTIONS: dict[str, Document] = {"vae": {"restarts": 1}, "diffusion": {}, "language-model": {"context": 16}}
# The kind, its columns or symbols, its hidden layers unless they are the default, and the batch size.
NETWORKS: list[tuple[str, int, list[int] | None, int]] = [
    ("vae", 2, None, 128),
    ("vae", 30, None, 128),
    ("vae", 12, [128, 128], 512),
    ("vae", 50, [256, 256], 256),
    ("diffusion", 2, None, 128),
    ("diffusion", 20, [128] * 3, 256),
    ("diffusion", 6, [256] * 3, 1024),
    ("language-model", 30, None, 128),
    ("language-model", 500, None, 128),
    ("language-model", 60, [256], 512),
]


def time_torch_epoch(peer: Peer, examples: torch.Tensor, batch_size: int) -> float:
    """Returns the seconds of the best epoch, on one thread or on all, with fused Adam and no data loader."""
    optimizer = torch.optim.Adam(peer.parameters(), lr=1e-3, fused=True)

    def train_epoch() -> None:
        for batch in examples[torch.randperm(len(examples))].split(batch_size):
            optimizer.zero_grad()
            peer(batch).backward()
            optimizer.step()

    max_threads, times = torch.get_num_threads(), []
    for threads in (1, 1, max_threads, max_threads):
        torch.set_num_threads(threads)
        times.append(time_call(train_epoch)[0])
    return min(times)


def run_epochs() -> None:
    print_table_header(
        "An epoch on 16,000 training rows in float64, in ms",
        *["model", "columns or symbols", "hidden", "batch", "PyTorch", "latentd", "ratio"],
    )
    rows, training_row_count, ratios = 20_000, 16_000, []  # latentd holds out 20% of the rows
    with serve() as server:
        for kind, width, hidden, batch_size in NETWORKS:
            random = np.random.default_rng(width)
            if kind == "language-model":
                data = random.integers(width, size=(rows, 1)).astype(float)
            else:
                data = np.tanh(random.normal(size=(rows, 2)) @ random.normal(size=(2, width)))
                data += 0.1 * random.normal(size=data.shape)
            server.upload("rows", data)
            options = {"dataset": "rows", "batch_size": batch_size} | ({"hidden": hidden} if hidden else {})
            seconds, model = time_latentd_epoch(server, kind, options | FIT_OPTIONS[kind])
            peer = PEERS[kind](model)
            peer_result = time_torch_epoch(peer, peer.build_examples(data[:training_row_count]), batch_size)
            ratios.append(peer_result / seconds)
            sizes = [len(layer["biases"]) for layer in model["encoder" if kind == "vae" else "layers"][:-1]]
            print_row(
                kind,
                width,
                sizes,
                batch_size,
                format_number(1e3 * peer_result),
                format_number(1e3 * seconds),
                f"**{ratios[-1]:.1f}×**",
            )
    print_summary("latentd against PyTorch", ratios)


def time_latentd_epoch(server: Server, kind: str, options: Document) -> tuple[float, Document]:
    """Counts the epochs completed within a time limit, which includes setup."""
    seconds = 1.5
    time.sleep(0.1)  # let the peer's spin-waiting threads go idle
    result = server.fit(kind, epochs=10_000, tolerance=0, time_limit=seconds, **options)
    return seconds / result["iterations"], result["model"]


SUITES = {"shapes": run_shapes, "hdfs-language": run_hdfs, "epochs": run_epochs}
