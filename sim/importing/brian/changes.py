"""Everything in a Brian2 network that changes a variable while it runs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

import brian2
from brian2.core.variables import Variable
from brian2.equations.equations import DIFFERENTIAL_EQUATION, SingleEquation
from brian2.groups.group import CodeRunner
from brian2.groups.neurongroup import Resetter, StateUpdater, SubexpressionUpdater, Thresholder
from brian2.parsing.statements import parse_statement
from brian2.synapses.synapses import SummedVariableUpdater, SynapticPathway

from ..draft import unsupported

MONITORS = (brian2.EventMonitor, brian2.StateMonitor, brian2.PopulationRateMonitor)
_GROUPS = (brian2.NeuronGroup, brian2.PoissonGroup, brian2.SpikeGeneratorGroup, brian2.Synapses, brian2.Subgroup)
_ESSENTIAL = (StateUpdater, Thresholder)


class Cause(Enum):
    """The kinds of event at which code changes a variable."""

    SPIKE = auto()
    """The `on_pre` of a synapse."""
    POSTSYNAPTIC_SPIKE = auto()
    RESET = auto()
    OTHER_EVENT = auto()
    CLOCK = auto()
    """`run_regularly`, or a subexpression that is constant over a step."""
    POISSON_INPUT = auto()
    SUM = auto()


class Change(NamedTuple):
    """Code that changes the variable called `name`. The names in the code are resolved in `group`."""

    cause: Cause
    runner: CodeRunner
    group: brian2.Group
    code: str
    name: str


class Statement(NamedTuple):
    name: str
    operator: str
    expression: str


def statements_in(code: str) -> list[Statement]:
    lines = re.split(r"[;\n]", re.sub(r"#.*", "", code))
    return [Statement(*parse_statement(line.strip())[:3]) for line in lines if line.strip()]


def active_objects(objects: Iterable[brian2.BrianObject]) -> list[brian2.BrianObject]:
    """Return the active objects and all that they contain, in the order in which the script made them, where known."""

    def with_contained(some: Iterable[brian2.BrianObject]) -> Iterator[brian2.BrianObject]:
        for one in (one for one in some if one.active):
            yield from (one, *with_contained(one.contained_objects))

    def place(one: brian2.BrianObject) -> tuple[list[int], int, str]:
        return [int(line) for line in re.findall(r"line (\d+)", one._creation_stack)], len(one.name), one.name

    return sorted({one.name: one for one in with_contained(objects)}.values(), key=place)


class Changes:
    """Looks up the code and the differential equation that change each variable of a network.

    Brian2 shares one `Variable` object among all that refer to a variable, so the `id` of that object is the key.
    """

    def __init__(self, objects: Iterable[brian2.BrianObject]) -> None:
        self._changes = defaultdict[int, list[Change]](list)
        self._equations: dict[int, SingleEquation] = {}
        self.frozen: set[int] = set()
        """The `id` of each plastic weight variable that is taken as constant."""
        for one in objects:
            _require_known(one)
            for cause, group, code in _code_of(one):
                names = [one.target_varname] if cause is Cause.SUM else [line.name for line in statements_in(code)]
                for name in (name for name in dict.fromkeys(names) if name in group.variables):
                    self._changes[id(group.variables[name])].append(Change(cause, one, group, code, name))
            self._equations |= {id(one.variables[name]): equation for name, equation in _equations_of(one)}

    def of(self, variable: Variable) -> list[Change]:
        return [] if id(variable) in self.frozen else self._changes.get(id(variable), [])

    def equation_of(self, variable: Variable) -> SingleEquation | None:
        """Return the variable's differential equation as the user wrote it, or None if it has none or is frozen."""
        return None if id(variable) in self.frozen else self._equations.get(id(variable))

    def text_of(self, variable: Variable) -> str:
        """Return the equation or the code that changes the variable, for an error message."""
        if (equation := self.equation_of(variable)) is not None:
            return f"d{equation.varname}/dt = {equation.expr.code}"
        return "; ".join(line for change in self.of(variable) for line in change.code.strip().splitlines())


def _require_known(one: brian2.BrianObject) -> None:
    if isinstance(one, brian2.NetworkOperation):
        advice = "its Python code may change anything, so remove it or set `active = False`"
        raise unsupported("a network_operation", getattr(one.function, "__name__", one.name), advice=advice)
    if isinstance(one, brian2.NeuronGroup | brian2.PoissonGroup):
        for part in (part for part in one.contained_objects if isinstance(part, _ESSENTIAL) and not part.active):
            raise unsupported("a group whose threshold or equations are switched off", part.name)
    if not isinstance(one.clock, brian2.Clock) and not isinstance(one, MONITORS):
        advice = "write the input as a function of t, or as a TimedArray"
        raise unsupported("code that runs at given times, as that of run_at does,", one.name, advice=advice)
    if isinstance(one, brian2.SpatialNeuron):
        raise unsupported("a neuron with compartments", one.name)
    if not isinstance(one, (*_GROUPS, CodeRunner)):
        raise unsupported(f"an object of the class {type(one).__name__}", one.name)


def _code_of(one: brian2.BrianObject) -> Iterator[tuple[Cause, brian2.Group, str]]:
    if isinstance(one, SynapticPathway):
        by_side = Cause.SPIKE if one.prepost == "pre" else Cause.POSTSYNAPTIC_SPIKE
        yield by_side if one.event == "spike" else Cause.OTHER_EVENT, one.group, one.code
    elif isinstance(one, Resetter):
        yield Cause.RESET if one.event == "spike" else Cause.OTHER_EVENT, one.group, one.group.event_codes[one.event]
    elif isinstance(one, SummedVariableUpdater):
        yield Cause.SUM, one.group, one.expression.code
    elif isinstance(one, brian2.PoissonInput):
        weight = one.weight if isinstance(one.weight, str) else repr(float(one.weight))
        yield Cause.POISSON_INPUT, one.group, f"{one.target_var} += {weight}"
    elif type(one) in (CodeRunner, SubexpressionUpdater):
        yield Cause.CLOCK, one.group, one.abstract_code


def _equations_of(one: brian2.BrianObject) -> Iterator[tuple[str, SingleEquation]]:
    written = [one.user_equations] if isinstance(one, brian2.NeuronGroup) else []
    written += [one.equations, one.event_driven or {}] if isinstance(one, brian2.Synapses) else []
    return (item for equations in written for item in equations.items() if item[1].type == DIFFERENTIAL_EQUATION)
