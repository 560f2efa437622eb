"""Simulate a circuit. Trial k of a seed is the same whichever worker runs it, and whatever ran before."""

import hashlib
import math
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .. import checks
from ..burn_in import default_burn_in_ms
from ..checks import Floats, PerNeuron
from ..errors import InputError, SimulationError
from ..execution import available_cores, executor_for
from ..model import Circuit, Model, require_model
from ..spikes import Spikes
from ..synapses import bundles_of
from . import build, plan, wire
from .processes import Processes, worker_command
from .time_step import checked_step_ms, default_step_ms
from .trial_input import TrialInput

NO_COMPILER = (
    "No C++ compiler was found, so Brian2 runs in NumPy, which is many times slower. "
    "Install g++ or clang++, or name one in CXX."
)
_MOST_STEPS = 1e9
_BATCH_MS = 30_000
"""One process of the compiled program runs a batch of trials, with up to about this much simulated time in all."""
_BATCH_NEURON_MS = _BATCH_MS * checks.MAX_NEURONS
"""The most neurons times ms in a batch. It shortens the batches of a large network, whose spikes would fill memory."""
_BATCH_NEURON_STEPS = 5e7
"""A batch may always have this many neuron updates.

That lengthens the batches of a small network, for which starting the program would cost as much as the trials.
"""
_NEURONS_IN_A_VECTOR, _NEURONS_SIDE_BY_SIDE = 16, 256
"""The compiled program runs copies of a small network together, up to _NEURONS_SIDE_BY_SIDE neurons in all.

It updates _NEURONS_IN_A_VECTOR neurons at once, so fewer neurons than that cost no less.
"""
_SYNAPSES_AT_ONCE = 48_000_000
"""By default there are no more workers than hold this many synapses together, in about 3 GB."""
_NUMPY_NEURONS = 2000
"""The NumPy backend runs trials side by side, up to about this many neurons in all."""


class SimulatedTrial(NamedTuple):
    spikes: Spikes
    final_v_mv: Floats


def _command(structure: plan.Structure, compiler: list[str] | None, processes: Processes) -> list[str]:
    return worker_command(structure) if compiler is None else [str(build.program_for(structure, compiler, processes))]


@dataclass(frozen=True)
class _Program:
    """All that a thread needs to run trials, on this machine or on another."""

    structure: plan.Structure
    backend: str
    network_message: bytes
    zero_ms: float
    v_rest_mv: Floats

    def run(
        self, processes: Processes, command: list[str], messages: bytes, n_steps: int, duration_ms: float
    ) -> list[SimulatedTrial]:
        results = wire.decode(processes.run("Brian2", command, self.network_message + messages))
        if any(result["n_steps"][0] != n_steps for result in results):
            raise SimulationError("Brian2 stopped before the end of a trial")
        return [self._trial(result, duration_ms) for result in results]

    def run_on_cluster(self, messages: bytes, n_steps: int, duration_ms: float) -> list[SimulatedTrial]:
        compiler = None if self.backend == "numpy" else build.find_compiler()
        if compiler is None and self.backend != "numpy":
            raise SimulationError("a worker of the scheduler has no C++ compiler; install one on every machine")
        with closing(Processes()) as processes:
            return self.run(processes, _command(self.structure, compiler, processes), messages, n_steps, duration_ms)

    def _trial(self, result: plan.Arrays, duration_ms: float) -> SimulatedTrial:
        time_ms = result["time"] - self.zero_ms
        kept = np.flatnonzero((time_ms >= 0) & (time_ms < duration_ms))
        kept = kept[np.argsort(time_ms[kept], kind="stable")]
        neuron, n_neurons = result["neuron"][kept].astype(np.int32), len(self.v_rest_mv)
        spikes = Spikes(neuron=neuron, time_ms=time_ms[kept], n_neurons=n_neurons, duration_ms=duration_ms)
        return SimulatedTrial(spikes, result["v"] + self.v_rest_mv)


class Simulator:
    """Runs independent trials of one circuit in worker processes. Use it in a `with` block.

    A trial starts from random voltages between reset and threshold, and its burn-in is discarded. `start_mv` gives
    another lowest and highest starting voltage, above rest. There is then no burn-in by default.
    """

    def __init__(
        self,
        circuit: Circuit,
        *,
        seed: int = 0,
        dt_ms: float | None = None,
        burn_in_ms: float | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        start_mv: tuple[PerNeuron, PerNeuron] | None = None,
    ) -> None:
        self.circuit, self.scheduler = circuit, scheduler
        self.seed = checks.whole_number("seed", seed, 0)
        bundles = bundles_of(circuit)
        self._structure = plan.structure_of(circuit, bundles)
        self.dt_ms = default_step_ms(circuit, bundles) if dt_ms is None else checked_step_ms(circuit, dt_ms)
        network = plan.network_arrays(circuit, bundles, self.dt_ms)
        if burn_in_ms is None:
            burn_in_ms = default_burn_in_ms(circuit, bundles) if start_mv is None else 0.0
        del bundles  # a large network's are as big as its message
        self.burn_in_ms = checks.non_negative("burn_in_ms", burn_in_ms)
        self._zero_ms = self.burn_in_ms + (circuit.protocol.settle_ms if circuit.protocol else 0.0)
        self.n_steps(circuit.window_ms)
        if workers is None:
            workers = min(available_cores(), max(_SYNAPSES_AT_ONCE // max(circuit.n_listed_synapses, 1), 1))
        self.workers = checks.whole_number("workers", workers, 1)
        self._compiler = build.find_compiler()
        self.backend = "cpp_standalone" if self._compiler else "numpy"
        self._network_message = wire.encode(network)
        lowest, highest = map(circuit.each, start_mv or (network["v_reset"], network["v_threshold"]))
        self._start = {"lowest_start": lowest, "highest_start": highest}
        self._input = TrialInput(circuit, self.dt_ms, self._zero_ms, self.seed)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._executor = stack.enter_context(executor_for(self.workers, self.scheduler))
            self._processes = stack.enter_context(closing(Processes()))
            v_rest_mv = self.circuit.each(self.circuit.neuron.v_rest_mv)
            program = _Program(self._structure, self.backend, self._network_message, self._zero_ms, v_rest_mv)
            self._program, self._stack = self._executor.share(program), stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def fingerprint(self) -> bytes:
        """A digest of all that decides the spikes of a trial, except its number and its length."""
        digest = hashlib.sha256(self._network_message)
        structure = self._structure.fingerprint(self.circuit.n_neurons)
        digest.update(f"({structure}, {self.backend!r}, {self.seed}, {self._zero_ms!r})".encode())
        protocol = self.circuit.protocol
        n_steps = self.n_steps(protocol.read_ms[-1]) if protocol else 0
        for condition in range(protocol.n_conditions if protocol else 1):
            digest.update(wire.encode(self._input.protocol_arrays(condition, n_steps)))
        return digest.digest()

    def n_steps(self, duration_ms: float) -> int:
        """The number of steps of a trial of that length, with its burn-in."""
        if (n_steps := (self._zero_ms + duration_ms) / self.dt_ms) > _MOST_STEPS:
            raise InputError(
                f"a trial of {duration_ms:g} ms after a burn-in of {self._zero_ms:g} ms has {n_steps:.2g} steps of "
                f"{self.dt_ms:g} ms, but the limit is {_MOST_STEPS:g}; check dt_ms and the time constants"
            )
        return math.ceil(n_steps)

    def command(self) -> list[str]:
        """Return the command that runs trials. The program is compiled first, unless it is in the cache."""
        return _command(self._structure, self._compiler, self._processes)

    @property
    def most_side_by_side(self) -> int:
        """The number of trials that the compiled program may run at the same time."""
        return max(_NEURONS_SIDE_BY_SIDE // self.circuit.n_neurons, 1)

    def _batch_size(self, duration_ms: float) -> int:
        """The number of trials that one process runs, at most."""
        n = self.circuit.n_neurons
        if not self._compiler:
            return max(_NUMPY_NEURONS // n, 1)
        by_time = min(_BATCH_MS, _BATCH_NEURON_MS / n) / (self._zero_ms + duration_ms)
        return int(max(by_time, _BATCH_NEURON_STEPS / (n * self.n_steps(duration_ms)), _NEURONS_IN_A_VECTOR // n, 1))

    def run(self, trials: range, duration_ms: float) -> Iterator[SimulatedTrial]:
        """Yield the trials in order, each `duration_ms` long from time 0. A protocol's conditions take turns."""
        executor, n_steps = self._executor, self.n_steps(duration_ms)
        task: tuple[Any, ...] = (_Program.run_on_cluster, self._program)
        if self.scheduler is None:
            task = (_Program.run, self._program, self._processes, self.command())
        if not (n_threads := executor.n_threads()):
            raise InputError(f"the scheduler at {self.scheduler} has no workers; start one with `dask worker`")
        size = max(min(self._batch_size(duration_ms), math.ceil(len(trials) / n_threads)), 1)
        n_copies = math.ceil(size / math.ceil(size / self.most_side_by_side))
        opening = wire.encode(self._start | {"n_copies": np.array([n_copies])})
        batches = deque(trials[start : start + size] for start in range(0, len(trials), size))
        waiting: deque[tuple[range, Future[list[SimulatedTrial]]]] = deque()
        while batches or waiting:
            while batches and len(waiting) <= 2 * n_threads:
                messages = opening + self._input.messages(batches[0], n_steps)
                waiting.append((batches.popleft(), executor.submit(*task, messages, n_steps, duration_ms)))
            batch, future = waiting.popleft()
            if len(results := executor.result(future)) != len(batch):
                raise SimulationError("Brian2 stopped before the end of a trial")
            yield from results


@contextmanager
def building_ahead(simulators: Sequence[Simulator]) -> Iterator[None]:
    """Compile the simulators' programs in order, in the background, while the caller predicts and runs them.

    A simulator with one worker or with a scheduler is skipped. A build that fails here is tried again by its simulator,
    which reports the error.
    """
    processes, pool = Processes(), ThreadPoolExecutor(1)
    try:
        for simulator in simulators:
            if simulator._compiler and simulator.workers > 1 and simulator.scheduler is None:
                pool.submit(build.program_for, simulator._structure, simulator._compiler, processes)
        yield
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        processes.close()
        pool.shutdown()


def simulate_spikes(
    model: Model,
    *,
    duration_ms: float | None = None,
    trials: int = 1,
    seed: int = 0,
    dt_ms: float | None = None,
    burn_in_ms: float | None = None,
    workers: int | None = None,
) -> list[Spikes]:
    """Simulate independent trials with Brian2, each `duration_ms` long after a burn-in that is discarded.

    With a protocol, trial k has condition `k % n_conditions`, and by default runs to the last read.

    Args:
        model: The network.
        duration_ms: The length of each trial.
        trials: The number of trials.
        seed: The seed of the noise and of the starting voltages.
        dt_ms: The time step. By default it is chosen from the model.
        burn_in_ms: The time that is discarded. By default it is 500 ms, or more for a slow network. With a
            protocol, the default follows from the model's time constants and noise, and may be shorter.
        workers: The number of processes. By default there is one for each core, or fewer for a network with very many
            synapses. The spikes do not depend on it.

    Returns:
        The spikes of each trial.
    """
    require_model(model)
    if duration_ms is None and model.protocol is not None:
        duration_ms = model.protocol.read_ms[-1]
    duration_ms = checks.positive("duration_ms", duration_ms)
    checks.require("duration_ms", duration_ms, duration_ms <= 1e8, "at most 1e8")
    indices = range(checks.whole_number("trials", trials, 1))
    with Simulator(model.circuit, seed=seed, dt_ms=dt_ms, burn_in_ms=burn_in_ms, workers=workers) as simulator:
        if simulator.backend == "numpy":
            warnings.warn(NO_COMPILER, stacklevel=2)
        return [trial.spikes for trial in simulator.run(indices, duration_ms)]
