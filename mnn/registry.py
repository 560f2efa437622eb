"""The theories by name, and the choice among them."""

from dataclasses import fields, replace
from typing import Any, TypeVar

from ..sim import checks
from ..sim.errors import InputError
from ..sim.model import Model
from .classic.theory import Classic, Variance
from .density.theory import Density
from .mean_field.theory import MeanField
from .replay.theory import Replay
from .response.theory import Response
from .theory import Theory

THEORIES: dict[str, type[Theory]] = {
    kind.name: kind for kind in (Response, Classic, Variance, Density, Replay, MeanField)
}
"""The theories by name. The first is the default, unless another gives a `reason_to_prefer` it for a model."""

_Kind = TypeVar("_Kind", bound=type[Theory])


def register_theory(kind: _Kind) -> _Kind:
    """Make a theory known by its name to `predict`, `validate` and sweeps. It can decorate the class.

    Args:
        kind: A subclass of `Theory`. Your own theory may be registered again, as when a notebook cell runs twice.

    Returns:
        The same class.
    """
    if not isinstance(kind, type) or not issubclass(kind, Theory):
        raise InputError(f"a theory must be a subclass of Theory, but is {kind!r:.60}")
    checks.require_name("the theory's name", name := getattr(kind, "name", None))
    if name != kind.name.lower() or name == "simulation" or (name in THEORIES and is_built_in(THEORIES[kind.name])):
        raise InputError(f"a theory cannot be called {name!r}; give it a name of its own, in lower case")
    THEORIES[kind.name] = kind
    return kind


def is_built_in(kind: type[Theory]) -> bool:
    return kind.__module__.startswith(f"{__package__}.")


def options_of(kind: Theory | type[Theory]) -> list[str]:
    return [item.name for item in fields(kind)]


def theory_named(theory: str | Theory, *, seed: int | None = None, **options: Any) -> Theory:
    """Return the theory with the `options` applied, apart from those that are None or False.

    An option that the theory lacks is refused, except for `seed`, which a theory that does not sample ignores.
    """
    if not isinstance(theory, Theory):
        checks.require_known("theory", theory, THEORIES)
        theory = THEORIES[theory]()
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    for name in given.keys() - options_of(theory):
        takers = [kind.name for kind in THEORIES.values() if name in options_of(kind) and not kind.is_baseline]
        raise InputError(f"{name} is an option of the {' or '.join(takers)} theory, not of {theory.name}")
    return replace(theory, **given, **({"seed": seed} if seed is not None and "seed" in options_of(theory) else {}))


def theory_for(
    model: Model, theory: str | Theory | None = None, *, needs_neurons: bool = False, **options: Any
) -> Theory:
    """Return the theory that was asked for, or else the one that suits the model best.

    A theory that cannot take the model is refused. As long as the first of THEORIES can take the model, it is never
    replaced by a theory that lacks one of the `options`, nor by a population theory if the caller `needs_neurons`.
    """
    every = [kind() for kind in THEORIES.values()]
    if theory is None:
        is_set = {
            name for name, value in options.items() if name != "seed" and value is not None and value is not False
        }
        serving = [
            one
            for one in every
            if is_set <= set(options_of(one)) and not (needs_neurons and one.is_of_populations(model))
        ]
        rivals = every if every[0].obstacle(model) else serving
        theory = next((one for one in rivals if one.reason_to_prefer(model) and not one.obstacle(model)), every[0])
    chosen = theory_named(theory, **options)
    if cause := chosen.obstacle(model):
        able = [one.name for one in every if not one.is_baseline and not one.obstacle(model)]
        others = [one for one in every if not one.is_baseline and one.name != chosen.name]
        nearest = max(
            others, key=lambda one: (len(one.features & set(model.features)), one.of_populations, len(one.features))
        )
        remedy = f"{' or '.join(able)} can" if able else f"nor can {nearest.name}, since {nearest.obstacle(model)}"
        raise InputError(f"the {chosen.name} theory cannot take this model, since {cause}; {remedy}")
    return chosen


def cheapest_theory(model: Model) -> Theory | None:
    """Return a fast, rough theory that can take the model, or None if there is none."""
    return next((kind() for kind in THEORIES.values() if kind.is_first_look and not kind().obstacle(model)), None)


def theories_for(model: Model, seed: int) -> list[Theory]:
    """Return the theory that suits the model, then all others that take it, except baselines and rough theories."""
    suited = theory_for(model, seed=seed)
    names = [name for name, kind in THEORIES.items() if not (kind.is_baseline or kind.is_first_look)]
    others = (theory_named(name, seed=seed) for name in names if name != suited.name)
    return [suited, *(one for one in others if not one.obstacle(model))]
