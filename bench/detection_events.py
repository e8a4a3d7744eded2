"""The protocols of the public event logs, in which whole sequences are flagged."""

from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import roc_curve

from detection_trial import Table, find_file, fit_auto, print_splits, read_lines, run_trial, score_table
from measure import print_row, print_table_header, time_call
from server import Array, Document, Server

# The normal and the abnormal sequences of the published HDFS test.
HDFS_CLASS_SIZES = (553_366, 16_838)
FALSE_ALARM_RATE = 0.01


def wrap_sequences(sequences: list[str], vectorizer: CountVectorizer) -> Table:
    """The peer gets each sequence's event counts."""
    seconds, counts = time_call(lambda: vectorizer.transform(sequences).toarray())
    return Table("\n".join(sequences).encode(), "text/plain", counts, seconds)


def fit_vectorizer(sequences: list[str]) -> CountVectorizer:
    return CountVectorizer(analyzer=str.split).fit(sequences)


def get_p_values(reply: Document) -> list[float]:
    return [sequence["p_value"] for sequence in reply["sequences"]]


def tabulate_results(classes: list[Counter[str]], reply: Document) -> Array:
    """Returns the label, the frequency and the p-value of each distinct sequence."""
    items = [(label, count) for label, counts in enumerate(classes) for count in counts.values()]
    return np.column_stack([items, get_p_values(reply)])


def compute_sequence_figures(class_sizes: tuple[int, int], results: list[Array]) -> dict[str, str]:
    """Computes F1 as if the classes had `class_sizes`."""
    labels, frequencies, p_values = np.concatenate(results).T
    false_rates, recalls, _ = roc_curve(labels, -p_values, sample_weight=frequencies, drop_intermediate=False)
    f1 = 2 * recalls / (1 + recalls + false_rates * class_sizes[0] / class_sizes[1])
    rates = [np.average(p_values <= FALSE_ALARM_RATE, weights=frequencies * (labels == label)) for label in (0, 1)]
    return {"Best F1": f"{f1.max():.3f}", "Recall at 1%": f"{rates[1]:.1%}", "False alarms at 1%": f"{rates[0]:.1%}"}


def evaluate_sequences(
    latentd: Server, title: str, training: list[str], classes: list[list[str]], class_sizes: tuple[int, int]
) -> None:
    """Scores every second sequence of the normal and of the abnormal class, and then the others."""
    vectorizer, trials = fit_vectorizer(training), []
    for offset in range(2):
        distinct = [Counter(sequences[offset::2]) for sequences in classes]
        tables = (wrap_sequences(training, vectorizer), wrap_sequences([*distinct[0], *distinct[1]], vectorizer))
        trials.append(run_trial(latentd, *tables, "sequences", partial(tabulate_results, distinct)))
    print_splits(title, trials, partial(compute_sequence_figures, class_sizes))


def evaluate_hdfs(latentd: Server, directory: Path) -> None:
    records = [line.split(",") for line in read_lines(directory / "robust_log_valid.csv")[1:]]
    classes = [[sequence for sequence, label in records if label == expected] for expected in "01"]
    evaluate_sequences(latentd, "HDFS", read_lines(directory / "hdfs_train"), classes, HDFS_CLASS_SIZES)


def read_sequences(file: Path) -> list[str]:
    """Reads lines of the form `id,event event ...`."""
    return [line.rpartition(",")[2].strip() for line in read_lines(file)]


def measure_unlabeled_log(latentd: Server, title: str, sequences: list[str]) -> None:
    """Measures false alarms alone, by fitting each half of the normal sequences and scoring the other."""
    vectorizer, p_values = fit_vectorizer(sequences), []
    for offset in range(2):
        fit_auto(latentd, wrap_sequences(sequences[offset::2], vectorizer))
        test = wrap_sequences(sequences[1 - offset :: 2], vectorizer)
        p_values += get_p_values(score_table(latentd, test, "sequences")[1])
    print_table_header(f"{title}, which has no test files", "Held-out normal sequences", "Flagged at 1%")
    print_row(len(p_values), sum(p_value <= FALSE_ALARM_RATE for p_value in p_values))


def evaluate_logs(latentd: Server, directory: Path) -> None:
    for file in sorted(directory.glob("*_train*")):
        name = file.name.partition("_")[0]
        test_files = [find_file(directory, f"{name}_test_{part}") for part in ("normal", "abnormal")]
        if not all(test_file.exists() for test_file in test_files):
            measure_unlabeled_log(latentd, name.upper(), read_sequences(file))
            continue
        classes = [read_sequences(test_file) for test_file in test_files]
        evaluate_sequences(latentd, name.upper(), read_sequences(file), classes, (len(classes[0]), len(classes[1])))
