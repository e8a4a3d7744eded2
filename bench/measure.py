"""Timing functions and Markdown table output."""

import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

# Runs the given number of iterations from the shared initialization; returns (seconds, log-likelihood).
Fitter = Callable[[int], tuple[float, float]]

CHECKED_ITERATIONS = 2


@dataclass
class Timing:
    seconds: float
    log_likelihood: float


def time_call[Result](function: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def time_best_of(runs: int, function: Callable[[], object]) -> float:
    return min(time_call(function)[0] for _ in range(runs))


def time_best_within(function: Callable[[], object], seconds: float = 0.25) -> float:
    """Returns the minimum time of up to seven runs, starting none after `seconds` have elapsed."""
    times = [time_call(function)[0]]
    while len(times) < 7 and sum(times) < seconds:
        times.append(time_call(function)[0])
    return min(times)


def time_iteration(fit: Fitter, max_extra_iterations: int = 8) -> Timing:
    """Times a short and a long fit, and divides the difference, so that setup time is excluded.

    The long fit adds up to `max_extra_iterations`, or as many as it needs to exceed the noise of the setup time.
    Each time is the best of three, or of two where a fit takes seconds.
    """
    time.sleep(0.1)  # let the spin-waiting threads of the previous run go idle
    first, log_likelihood = fit(CHECKED_ITERATIONS)
    extra_iterations = max(
        2, min(max_extra_iterations, int(0.5 * CHECKED_ITERATIONS / first) * (1 if max_extra_iterations < 10 else 8))
    )
    repeats = 3 if first < 1 else 2
    short_fit_seconds = min([first] + [fit(CHECKED_ITERATIONS)[0] for _ in range(repeats - 1)])
    while (
        long_fit_seconds := min(fit(CHECKED_ITERATIONS + extra_iterations)[0] for _ in range(repeats))
    ) < 1.25 * short_fit_seconds and extra_iterations < 200:
        extra_iterations *= 2
    return Timing((long_fit_seconds - short_fit_seconds) / extra_iterations, log_likelihood)


def check_agreement(values: dict[str, float], relative: float = 1e-7) -> None:
    first = next(iter(values.values()))
    if not all(abs(value - first) <= relative * abs(value) for value in values.values()):
        raise AssertionError(f"the results disagree: {values}")


def print_table_header(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(str(format_timing) for format_timing in cells) + " |", flush=True)


def format_number(value: float) -> str:
    """Formats a number with three significant digits and no exponent."""
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def format_timing(latentd_result: float, peer_result: float | None) -> str:
    """Formats latentd's time in milliseconds, and its speedup over the peer if there is one."""
    return format_number(1e3 * latentd_result) + (f" **{peer_result / latentd_result:.1f}×**" if peer_result else "")


def print_summary(name: str, ratios: Iterable[float]) -> None:
    values = list(ratios)
    print(f"\n{name}: geometric mean {statistics.geometric_mean(values):.1f}×, minimum {min(values):.1f}×.", flush=True)
