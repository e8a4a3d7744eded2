"""Scoring with the kind `kde`, over HTTP, against scikit-learn on the same reference rows."""

from functools import partial

import numpy as np
from sklearn.neighbors import KernelDensity, NearestNeighbors

from measure import format_number, print_row, print_summary, print_table_header, time_best_of
from server import encode_npy, serve

REFERENCE_COUNT = 2048
QUERY_COUNT = 20_000
# KernelDensity is timed on a prefix of the queries, because its time is proportional to their number.
KERNEL_DENSITY_QUERY_COUNT = 500
NPY = "application/x-npy"


def run_kde() -> None:
    print_table_header("Scoring, in µs a row", "columns", "KernelDensity", "NearestNeighbors", "latentd", "ratio")
    random = np.random.default_rng(0)
    ratios = []
    with serve() as server:
        for column_count in (2, 5, 10, 30, 100):
            references = random.normal(size=(REFERENCE_COUNT, column_count))
            queries = random.normal(size=(QUERY_COUNT, column_count))
            server.fit_npy("kde", encode_npy(references), name=f"kde{column_count}")
            model = server.send_json("GET", f"/v1/models/kde{column_count}")
            density = KernelDensity(bandwidth=float(np.mean(model["bandwidths"]))).fit(references)
            neighbors = NearestNeighbors(n_jobs=-1).fit(references)
            path = f"/v1/score?model=kde{column_count}&fields=log_density"
            prefix = queries[:KERNEL_DENSITY_QUERY_COUNT]
            seconds = [
                time_best_of(1, partial(density.score_samples, prefix)) / len(prefix),
                time_best_of(2, partial(neighbors.kneighbors, queries)) / QUERY_COUNT,
                time_best_of(2, partial(server.send_bytes, "POST", path, encode_npy(queries), NPY, NPY)) / QUERY_COUNT,
            ]
            ratios.append(min(seconds[:2]) / seconds[2])
            print_row(column_count, *(format_number(1e6 * value) for value in seconds), f"**{ratios[-1]:.1f}×**")
    print_summary("latentd against the faster peer", ratios)


SUITES = {"kde": run_kde}
