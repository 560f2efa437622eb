"""Makes the model from a model file's document. docs/model-file.md describes the format."""

import inspect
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
from ..model.receptors import JUMP, WEIGHT_KEYS
from . import schema
from .archive import require_version
from .model_arrays import LIST_KEYS, ModelArrays

FORMAT_VERSION = 4
"""The newest version of the model file's format.

Version 2 adds Poisson drive, `measure.neurons` and large networks, and version 3 populations. Version 4 adds the names
of neurons, readouts of populations or of over 64 rows, bounds, NMDA, short-term plasticity and input in time.
"""
NAMED_SECTIONS = ("populations", "sources", "receptors")
"""The sections whose keys are names that the user chose, and so keep their letter case."""
NAME_KEYS = (
    "source",
    "target",
    "receptor",
    "population",
    "populations",
    "kind",
    "generator",
    "names",
    "course",
    *LIST_KEYS,
)
"""The keys whose string values are names. Under any other key, a string is the path of a file."""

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
        named = [f"{key} comes from {path}" for key, path in reader.arrays.paths.items() if key in str(error)]
        raise InputError(f"{error} ({'; '.join(named)})" if named else str(error)) from None


def _checked_sections(document: Mapping[str, Any]) -> dict[str, Any]:
    """Return the document's top level with its keys in lower case.

    An unknown section is refused. So is a misplaced key, with a message that says where it belongs.
    """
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
    """Makes the parts in an order in which each array's shape, and its neurons' names, are known before it is read."""

    def __init__(self, sections: dict[str, Any], folder: Path | None) -> None:
        self._sections, self.arrays = sections, ModelArrays(folder)

    def model(self) -> Model:
        sections = self._sections
        measure = schema.settings(sections.get("measure", {}), "measure", _KEYS["measure"])
        if "synapses" in sections and "populations" in sections:
            raise InputError(BOTH_FORMS)
        source_tables = self._groups("sources", Source)
        synapses = None if "populations" in sections else self._synapses()
        tables = self._groups("populations", Population)
        everyone = list(tables) if synapses is None else [SHORT_FORM_POPULATION]
        receptors = {
            name: _made(Receptor, key, schema.settings_for(Receptor, table, key))
            for name, key, table in self._named("receptors")
        }
        listed = schema.listed(sections.get("projections", []), "projections")
        projections = tuple(self._projection(key, table, receptors) for key, table in listed)
        populations = {name: self._population(name, table) for name, table in tables.items()}
        neuron = self._neuron(self._per_neuron(LIF, sections.get("neuron", {}), "neuron", everyone), populations)
        background = self._input(sections.get("input", {}), "input", everyone)
        for key in ("mean", "std"):
            if key not in background and not (populations or background.get("poisson") or "sources" in sections):
                raise InputError(f"input.{key} is missing")
        return Model(
            synapses=synapses,
            populations={name: _made(Population, f"populations.{name}", table) for name, table in populations.items()},
            neuron=neuron,
            input=Input(**background),
            readout=self._readout(everyone) if "readout" in sections else None,
            sources={name: self._source(name, table) for name, table in source_tables.items()},
            receptors=receptors,
            projections=projections,
            seed=sections.get("seed", 0),
            start_rate_hz=sections.get("start_rate_hz", 0.0),
            protocol=self._protocol(everyone) if "protocol" in sections else None,
            measured_neurons=_neurons(measure.pop("neurons", None), self.arrays.size_of(everyone)),
            measured_pair=measure.pop("pair", None),
            **measure,
        )

    def _named(self, section: str) -> Iterator[tuple[str, str, Any]]:
        """Return the name, the dotted key and the table of each entry in one of the `NAMED_SECTIONS`."""
        tables = self._sections.get(section, {})
        if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
            raise InputError(f"{section} must hold one table for each name, under [{section}.NAME]")
        return ((name, f"{section}.{name}", table) for name, table in tables.items())

    def _groups(self, section: str, kind: Any) -> dict[str, dict[str, Any]]:
        """Return the settings of each population or source, and record its size and its neurons' names in `arrays`."""
        tables = {}
        for name, key, table in self._named(section):
            tables[name] = values = schema.settings_for(kind, table, key, further=["names"] if kind is Source else [])
            size = checks.whole_number(f"{key}.size", values["size"], 1)
            self.arrays.names.add_group(
                name, size, checks.neuron_names(f"{key}.names", values.pop("names", None), size)
            )
        return tables

    def _per_neuron(self, kind: Any, table: Any, name: str, groups: list[str]) -> dict[str, Any]:
        """Return a part's settings with its arrays read: one value a neuron, or for `correlation` one a pair."""
        values = schema.settings_for(kind, table, name)
        for key in (
            key for key in values if key not in (*NAME_KEYS, "poisson", "noise_tau_ms", "runs_while_refractory")
        ):
            shape = "square" if key == "correlation" else "vector"
            values[key] = self.arrays.of_neurons(f"{name}.{key}", values[key], shape, groups)
        return values

    def _input(self, table: Any, name: str, groups: list[str]) -> dict[str, Any]:
        values = self._per_neuron(Input, table, name, groups)
        if (drives := values.get("poisson")) is not None:
            tables = schema.listed([drives] if isinstance(drives, dict) else drives, f"{name}.poisson")
            values["poisson"] = [
                _made(Poisson, key, self._per_neuron(Poisson, one, key, groups)) for key, one in tables
            ]
        return values

    def _population(self, name: str, values: dict[str, Any]) -> dict[str, Any]:
        key = f"populations.{name}"
        return {
            "size": values["size"],
            "names": self.arrays.names.shown(name),
            "neuron": self._per_neuron(LIF, values.get("neuron", {}), f"{key}.neuron", [name]),
            "input": self._input(values.get("input", {}), f"{key}.input", [name]),
        }

    def _neuron(self, defaults: dict[str, Any], populations: dict[str, dict[str, Any]]) -> LIF:
        """Return the model's default neuron.

        If the file gives only one of the threshold and the reset, that value may conflict with the other's default. It
        then moves into the tables of the `populations`, each of which may resolve the conflict.
        """
        voltages = {key: defaults[key] for key in ("v_threshold_mv", "v_reset_mv") if key in defaults}
        if len(voltages) != 1 or not populations:
            return LIF(**defaults)
        with suppress(InputError):
            return LIF(**defaults)
        for table in populations.values():
            table["neuron"] = voltages | table["neuron"]
        return LIF(**{key: value for key, value in defaults.items() if key not in voltages})

    def _source(self, name: str, values: dict[str, Any]) -> Source:
        key = f"sources.{name}"
        if "rate_hz" in values:
            values["rate_hz"] = self.arrays.of_neurons(f"{key}.rate_hz", values["rate_hz"], "vector", [name])
        if "spikes" in values:
            values["spikes"] = self._lists(f"{key}.spikes", self.arrays.path_or_value(values["spikes"]))
        return _made(Source, key, values)

    def _lists(self, name: str, table: Any) -> Any:
        """Return a table with its lists, of any length, read from their files. Any other value stays as it is."""
        if not isinstance(table, dict):
            return table
        return {key: self.arrays.column(f"{name}.{key}", value) for key, value in table.items()}

    def _projection(self, name: str, table: Any, receptors: Mapping[str, Receptor]) -> Projection:
        values = schema.settings_for(Projection, table, name, further=LIST_KEYS)
        units = [key for key in (*WEIGHT_KEYS, "connections", "delay_ms") if isinstance(values.get(key), str | list)]
        _require_file_for_list_keys(name, values, any(isinstance(values[unit], str) for unit in units))
        for unit in units:
            targets = values["target"] if isinstance(values["target"], list) else [values["target"]]
            require_no_source(f"{name}.target", targets, self._sections.get("sources", {}))
            for key, group in (*((f"{name}.target", one) for one in targets), (f"{name}.source", values["source"])):
                self._require_group(key, group)
            jumps = receptors.get(str(values.get("receptor")), JUMP).jumps
            values = self.arrays.projection_weights(name, values, unit, jumps)
        return _made(Projection, name, values)

    def _require_group(self, key: str, name: Any) -> None:
        checks.require_name(key, name)
        checks.require_defined(key, name, "population", self.arrays.names.sizes)

    def _synapses(self) -> Synapses:
        if "synapses" not in self._sections:
            raise InputError("synapses.weights is missing; a network of several populations has [populations.NAME]")
        values = schema.settings_for(Synapses, self._sections["synapses"], "synapses", further=LIST_KEYS)
        _require_file_for_list_keys("synapses", values, isinstance(values["weights"], str))
        if isinstance(values["weights"], dict):
            weights, rule = _generate(values["weights"], self._sections.get("seed", 0))
            synapses = Synapses(**values | {"weights": weights})
            synapses._set("generator", Named(rule))
        else:
            synapses = Synapses(**self.arrays.short_form_weights(values))
        self.arrays.names.add_group(SHORT_FORM_POPULATION, synapses.weights.shape[0], synapses.names)
        return synapses

    def _readout(self, groups: list[str]) -> Readout:
        values = schema.settings_for(Readout, self._sections["readout"], "readout")
        if "population" in values:
            self._require_group("readout.population", values["population"])
            groups = [values["population"]]
        if "weights" in values:
            values["weights"] = self.arrays.of_neurons("readout.weights", values["weights"], "rows", groups)
        if isinstance(bias := values.get("bias_per_ms"), str):
            n_rows = Readout(**{key: one for key, one in values.items() if key != "bias_per_ms"}).n_rows
            values["bias_per_ms"] = self.arrays.vector("readout.bias_per_ms", bias, n_rows)
        return Readout(**values)

    def _protocol(self, groups: list[str]) -> Protocol:
        values = schema.settings_for(Protocol, self._sections["protocol"], "protocol")
        listed = schema.listed(values.get("cues", []), "protocol.cues")
        values["cues"] = [self._cue(key, table, groups) for key, table in listed]
        return Protocol(**values)

    def _cue(self, name: str, table: Any, groups: list[str]) -> Cue:
        values = schema.settings_for(Cue, table, name)
        for group in values.keys() & {"population", "source"}:
            checks.require_name(f"{name}.{group}", values[group])
            checks.require_defined(f"{name}.{group}", values[group], group, self.arrays.names.sizes)
            groups = [values[group]]
        for key in values.keys() & {"mean", "rate_hz"}:
            values[key] = self.arrays.of_neurons(f"{name}.{key}", values[key], "conditions", groups)
        if "poisson" in values:
            drive = schema.settings_for(Poisson, values["poisson"], f"{name}.poisson")
            for key in (key for key in drive if key not in NAME_KEYS):
                shape = "conditions" if key == "rate_hz" else "vector"
                drive[key] = self.arrays.of_neurons(f"{name}.poisson.{key}", drive[key], shape, groups)
            values["poisson"] = drive
        if "course" in values:
            values["course"] = self._lists(f"{name}.course", values["course"])
        return _made(Cue, name, values)


def _require_file_for_list_keys(name: str, values: Mapping[str, Any], has_file: bool) -> None:
    for key in (key for key in LIST_KEYS if key in values and not has_file):
        raise InputError(f"{name}.{key} says how to read a file of weights, but they are in no file; remove it")


def _made(kind: Callable[..., Any], name: str, values: Mapping[str, Any]) -> Any:
    with checks.prefixed(f"{name}."):
        return kind(**values)


def _neurons(value: Any, n_neurons: int) -> Any:
    """Return the value of `measure.neurons`: a list as it is, or the range that a table describes."""
    if not isinstance(value, dict):
        return value
    name, ends = "measure.neurons", {"start": 0, "stop": n_neurons, "step": 1}
    ends |= schema.settings(value, name, ends)
    start = checks.whole_number(f"{name}.start", ends["start"], 0)
    stop = checks.whole_number(f"{name}.stop", ends["stop"], start + 1)
    checks.require(f"{name}.stop", stop, stop <= n_neurons, f"at most the number of neurons ({n_neurons})")
    return np.arange(start, stop, checks.whole_number(f"{name}.step", ends["step"], 1))


def _generate(table: Mapping[str, Any], seed: Any) -> tuple[Any, dict[str, Any]]:
    """Return the weights that a generator's table describes, and that table with the seed filled in.

    `seed` is the model's seed, which is used if the table has none.
    """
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
