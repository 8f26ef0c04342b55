"""Run several ways of doing one piece of work, check their answers, and find what each costs."""

import gc
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import answers
import numpy as np
from memory import peak_memory
from results import OURS, Cost, Settings

TURN_SECONDS = 0.005
CONTENDING = 2  # A peer that takes more than this many times the best peer's time is not rerun.


@dataclass(frozen=True)
class Entrant:
    """One way to answer. Only `run` is timed; `prepare` comes before every run.

    Each function is given the contest's workload, whatever that is.
    """

    name: str
    prepare: Callable[[Any], Any]
    run: Callable[[Any, Any], Any]
    answer: Callable[[Any, Any], Any] = answers.as_is


def compete(
    entrants: list[Entrant], workload: Any, settings: Settings, *, patience: float = 10
) -> dict[str, Cost]:
    """Each entrant's best time and its peak memory, by name.

    The first round gives the answers and the memory. The others go by turns, so that noise falls
    on all alike, and no third one begins once `patience` seconds have passed since the first.
    """
    entrants = [e for e in entrants if e.name == OURS or not settings.only_ours]
    times, peaks, found = {}, {}, {}
    for entrant in entrants:
        name = entrant.name
        times[name], peaks[name], found[name] = _first_run(entrant, workload)
    for name, answer in found.items():
        answers.require(np.array_equal(answer, found[OURS]), f"{name} and {OURS} agree")

    deadline = time.perf_counter() + patience
    for _ in range(settings.repeats - 1):
        for entrant in entrants:
            if _deserves_another_run(entrant.name, times, patience):
                times[entrant.name] = min(times[entrant.name], _turn(entrant, workload))
        if time.perf_counter() > deadline:
            break
    return {name: Cost(times[name], peaks[name]) for name in times}


def _deserves_another_run(name: str, times: dict[str, float], patience: float) -> bool:
    if name == OURS:
        return True
    best = min(seconds for other, seconds in times.items() if other != OURS)
    # The first run is cold, which can be most of a short call's time.
    return times[name] < min(CONTENDING * best + 0.01, 2 * patience)


def _first_run(entrant: Entrant, workload: Any) -> tuple[float, int | None, Any]:
    prepared = entrant.prepare(workload)
    with peak_memory() as peak:
        seconds, result = _timed(entrant, prepared, workload)
    return seconds, peak.bytes, entrant.answer(workload, result)


def _turn(entrant: Entrant, workload: Any) -> float:
    """The best time of one run, or of many if they are short."""
    best, end = math.inf, time.perf_counter() + TURN_SECONDS
    while True:
        best = min(best, _timed(entrant, entrant.prepare(workload), workload)[0])
        if time.perf_counter() > end:
            return best


def _timed(entrant: Entrant, prepared: Any, workload: Any) -> tuple[float, Any]:
    gc.disable()
    try:
        began = time.perf_counter()
        result = entrant.run(prepared, workload)
        return time.perf_counter() - began, result
    finally:
        gc.enable()
