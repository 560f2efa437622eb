"""A model file's document -> the model. docs/model-file.md describes the format."""

import inspect
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from .. import checks
from ..errors import InputError
from ..model import (
    LIF,
    Cue,
    Input,
    Model,
    Poisson,
    Population,
    Projection,
    Protocol,
    Readout,
    Receptor,
    Source,
    Synapses,
)
from ..model.generators import gaussian_weights, sparse_ei_weights
from ..model.model import BOTH_FORMS, SHORT_FORM_POPULATION
from ..model.part import Named
from ..model.pathways import require_no_source
from ..model.receptors import WEIGHT_KEYS
from . import schema
from .archive import require_version
from .array_file import read_array
from .tables.array_labels import Shape

FORMAT_VERSION = 3
"""The newest. Version 2 adds Poisson drive, `measure.neurons` and large networks, and version 3 populations."""
NAMED_SECTIONS = ("populations", "sources", "receptors")
"""Their keys are the user's names, which keep their letter case."""
NAME_KEYS = ("source", "target", "receptor", "population", "kind", "generator")
"""Their texts are names. Any other text names a file."""

_PARTS = {"synapses": Synapses, "neuron": LIF, "input": Input, "readout": Readout, "protocol": Protocol}
_KEYS = {name: schema.keys_of(part) for name, part in _PARTS.items()} | {"measure": ["window_ms", "neurons", "pair"]}
_TOP_KEYS = (*_KEYS, *NAMED_SECTIONS, "projections", "seed", "start_rate_hz", "format_version")
_GENERATORS: dict[str, Callable[..., Any]] = {"gaussian": gaussian_weights, "sparse_ei": sparse_ei_weights}


def model_from(document: Mapping[str, Any], folder: Path | None) -> Model:
    """The model that a parsed TOML document describes. Without a folder it may name no files."""
    reader = _Reader(_checked_sections(document), folder)
    try:
        return reader.model()
    except InputError as error:
        named = [f"{key} comes from {path}" for key, path in reader.paths.items() if key in str(error)]
        raise InputError(f"{error} ({'; '.join(named)})" if named else str(error)) from None


def _checked_sections(document: Mapping[str, Any]) -> dict[str, Any]:
    """Refuses what does not belong at the top of the file, and says where a misplaced key belongs."""
    sections = schema.lower_keys(document, "")
    require_version(sections.get("format_version", 1), FORMAT_VERSION)
    for name, section in sections.items():
        if name not in _TOP_KEYS:
            schema.require_supported("", name)
            if homes := [f"[{home}]" for home, keys in _KEYS.items() if name in keys and not isinstance(section, dict)]:
                raise InputError(f"{name} must stand under {' or '.join(homes)}")
            checks.require_known("section" if isinstance(section, dict | list) else "key", name, _TOP_KEYS)
        if name in _KEYS:
            if not isinstance(section, dict):
                raise InputError(f"{name} must be a [section]")
            for key in schema.lower_keys(section, name).keys() - _KEYS[name]:
                for home in (home for home, keys in _KEYS.items() if key in keys):
                    raise InputError(f"unknown key {name}.{key}; did you mean {home}.{key}?")
                if key == "start_rate_hz":
                    raise InputError(
                        f"unknown key {name}.{key}; write it at the top of the file, above every [section]"
                    )
    return sections


class _Reader:
    """Makes the parts in an order in which each array's shape is known before its file is read."""

    def __init__(self, sections: dict[str, Any], folder: Path | None) -> None:
        self._sections, self._folder = sections, folder
        self._sizes: dict[str, int] = {}
        """Of the populations and the sources."""
        self.paths: dict[str, Path] = {}
        """Of the arrays that were read, by key."""

    def model(self) -> Model:
        sections = self._sections
        measure = schema.settings(sections.get("measure", {}), "measure", _KEYS["measure"])
        if "synapses" in sections and "populations" in sections:
            raise InputError(BOTH_FORMS)
        synapses = None if "populations" in sections else self._synapses()
        populations = {name: self._population(key, table) for name, key, table in self._named("populations")}
        if synapses is None:
            self._sizes = {name: table["size"] for name, table in populations.items()}
        else:
            self._sizes = {SHORT_FORM_POPULATION: synapses.weights.shape[0]}
        n = sum(self._sizes.values())
        neuron = self._neuron(self._per_neuron(LIF, sections.get("neuron", {}), "neuron", n), populations)
        background = self._input(sections.get("input", {}), "input", n)
        for key in ("mean", "std"):
            if key not in background and not (populations or background.get("poisson") or "sources" in sections):
                raise InputError(f"input.{key} is missing")
        readout = self._readout(n) if "readout" in sections else None
        sources = {name: self._source(key, table) for name, key, table in self._named("sources")}
        self._sizes = {name: source.size for name, source in sources.items()} | self._sizes
        return Model(
            synapses=synapses,
            populations={name: _made(Population, f"populations.{name}", table) for name, table in populations.items()},
            neuron=neuron,
            input=Input(**background),
            sources=sources,
            receptors={
                name: _made(Receptor, key, schema.settings_for(Receptor, table, key))
                for name, key, table in self._named("receptors")
            },
            projections=tuple(
                self._projection(key, table)
                for key, table in schema.listed(sections.get("projections", []), "projections")
            ),
            seed=sections.get("seed", 0),
            start_rate_hz=sections.get("start_rate_hz", 0.0),
            readout=readout,
            protocol=self._protocol(n) if "protocol" in sections else None,
            measured_neurons=_neurons(measure.pop("neurons", None), n),
            measured_pair=measure.pop("pair", None),
            **measure,
        )

    def _named(self, section: str) -> Iterator[tuple[str, str, Any]]:
        """Each entry's name, its whole key, and its table."""
        tables = self._sections.get(section, {})
        if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
            raise InputError(f"{section} must hold one table for each name, under [{section}.NAME]")
        return ((name, f"{section}.{name}", table) for name, table in tables.items())

    def _array(self, key: str, value: Any, shape: Shape) -> Any:
        """The value itself, or the array in the file that it names."""
        if not isinstance(value, str) or self._folder is None:
            return value
        if re.fullmatch(r"\s*[-+]?[\d.,]+(e[-+]?\d+)?\s*", value):
            raise InputError(f'{key} is the text "{value}"; write a number without quotes, with a decimal point')
        path = self._folder / os.path.expanduser(value.replace("\\", "/"))
        with checks.prefixed(f"{key}: "):
            array = read_array(path, shape)
        self.paths[key] = path
        return array

    def _per_neuron(self, kind: Any, table: Any, name: str, n: int) -> dict[str, Any]:
        """The settings of a part whose arrays have one value a neuron, or for a correlation one a pair."""
        values = schema.settings_for(kind, table, name)
        for key in (key for key in values if key not in (*NAME_KEYS, "poisson")):
            values[key] = self._array(
                f"{name}.{key}", values[key], Shape("square" if key == "correlation" else "vector", n)
            )
        return values

    def _input(self, table: Any, name: str, n: int) -> dict[str, Any]:
        values = self._per_neuron(Input, table, name, n)
        if (drives := values.get("poisson")) is not None:
            tables = schema.listed([drives] if isinstance(drives, dict) else drives, f"{name}.poisson")
            values["poisson"] = [_made(Poisson, key, self._per_neuron(Poisson, one, key, n)) for key, one in tables]
        return values

    def _population(self, name: str, table: Any) -> dict[str, Any]:
        values = schema.settings_for(Population, table, name)
        size = checks.whole_number(f"{name}.size", values["size"], 1)
        neuron = self._per_neuron(LIF, values.get("neuron", {}), f"{name}.neuron", size)
        return {"size": size, "neuron": neuron, "input": self._input(values.get("input", {}), f"{name}.input", size)}

    def _neuron(self, defaults: dict[str, Any], populations: dict[str, dict[str, Any]]) -> LIF:
        """A default threshold may lie below the default reset, if every population then mends that."""
        voltages = {key: defaults[key] for key in ("v_threshold_mv", "v_reset_mv") if key in defaults}
        if len(voltages) != 1 or not populations:
            return LIF(**defaults)
        with suppress(InputError):
            return LIF(**defaults)
        for table in populations.values():
            table["neuron"] = voltages | table["neuron"]
        return LIF(**{key: value for key, value in defaults.items() if key not in voltages})

    def _source(self, name: str, table: Any) -> Source:
        values = schema.settings_for(Source, table, name)
        shape = Shape("vector", checks.whole_number(f"{name}.size", values["size"], 1))
        return _made(Source, name, values | {"rate_hz": self._array(f"{name}.rate_hz", values["rate_hz"], shape)})

    def _projection(self, name: str, table: Any) -> Projection:
        values = schema.settings_for(Projection, table, name)
        for key in (key for key in WEIGHT_KEYS if isinstance(values.get(key), str)):
            targets = values["target"] if isinstance(values["target"], list) else [values["target"]]
            require_no_source(f"{name}.target", targets, self._sections.get("sources", {}))
            n_post = sum(self._size_of(f"{name}.target", target) for target in targets)
            shape = Shape("matrix", self._size_of(f"{name}.source", values["source"]), n_post)
            values[key] = self._array(f"{name}.{key}", values[key], shape)
        return _made(Projection, name, values)

    def _size_of(self, key: str, name: Any) -> int:
        checks.require_name(key, name)
        checks.require_defined(key, name, "population", self._sizes)
        return self._sizes[name]

    def _synapses(self) -> Synapses:
        if "synapses" not in self._sections:
            raise InputError("synapses.weights is missing; a network of several populations has [populations.NAME]")
        values = schema.settings_for(Synapses, self._sections["synapses"], "synapses")
        if not isinstance(values["weights"], dict):
            return Synapses(**values | {"weights": self._array("synapses.weights", values["weights"], Shape("square"))})
        weights, rule = _generate(values["weights"], self._sections.get("seed", 0))
        synapses = Synapses(**values | {"weights": weights})
        synapses._set("generator", Named(rule))
        return synapses

    def _readout(self, n: int) -> Readout:
        values = schema.settings_for(Readout, self._sections["readout"], "readout")
        if "population" in values:
            n = self._size_of("readout.population", values["population"])
        values["weights"] = weights = self._array("readout.weights", values["weights"], Shape("rows", n))
        if isinstance(bias := values.get("bias_per_ms"), str):
            n_rows = Readout(weights=weights).weights.shape[0]
            values["bias_per_ms"] = self._array("readout.bias_per_ms", bias, Shape("vector", n_rows))
        return Readout(**values)

    def _protocol(self, n: int) -> Protocol:
        values, cues = schema.settings_for(Protocol, self._sections["protocol"], "protocol"), []
        for key, table in schema.listed(values.get("cues", []), "protocol.cues"):
            cue = schema.settings_for(Cue, table, key)
            cues.append(
                _made(Cue, key, cue | {"mean": self._array(f"{key}.mean", cue["mean"], Shape("conditions", n))})
            )
        values["cues"] = cues
        return Protocol(**values)


def _made(kind: Callable[..., Any], name: str, values: Mapping[str, Any]) -> Any:
    with checks.prefixed(f"{name}."):
        return kind(**values)


def _neurons(value: Any, n_neurons: int) -> Any:
    """A list as it is, or the range that a table describes."""
    if not isinstance(value, dict):
        return value
    name, ends = "measure.neurons", {"start": 0, "stop": n_neurons, "step": 1}
    ends |= schema.settings(value, name, ends)
    start = checks.whole_number(f"{name}.start", ends["start"], 0)
    stop = checks.whole_number(f"{name}.stop", ends["stop"], start + 1)
    checks.require(f"{name}.stop", stop, stop <= n_neurons, f"at most the number of neurons ({n_neurons})")
    return np.arange(start, stop, checks.whole_number(f"{name}.step", ends["step"], 1))


def _generate(table: Mapping[str, Any], seed: Any) -> tuple[Any, dict[str, Any]]:
    """The weights, and the whole rule that makes them. Without a seed of its own, it takes the model's."""
    name = "synapses.weights"
    values = {"seed": seed} | schema.lower_keys(table, name)
    if "generator" not in values:
        raise InputError(f"{name}.generator is missing; choose from {', '.join(_GENERATORS)}")
    generator = str(values.pop("generator")).lower()
    checks.require_known(f"{name}.generator", generator, _GENERATORS)
    parameters = inspect.signature(_GENERATORS[generator]).parameters
    required = [key for key, parameter in parameters.items() if parameter.default is parameter.empty]
    weights = _made(_GENERATORS[generator], name, schema.settings(values, name, parameters, required))
    return weights, {"generator": generator, **values}
