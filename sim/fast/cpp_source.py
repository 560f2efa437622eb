"""Translate the neurons' equations into C++ with Brian2's code generator. Only the worker process imports this.

The generated source includes trial.h, whose functions it calls, and then program.h, whose loop calls it.
"""

import brian2
import numpy as np
from brian2.codegen.generators.cpp_generator import CPPCodeGenerator
from brian2.devices.cpp_standalone import CPPStandaloneCodeObject
from brian2.parsing.statements import parse_statement
from brian2.utils.stringtools import get_identifiers

from . import equations
from .plan import Structure

_SOURCE = """\
#include "trial.h"

template <class T> inline int int_(T value) {{ return int(value); }}

// These special cases of Brian2's `int` and `clip` give the same values in fewer vector instructions.
inline double int_(bool condition) {{ return condition ? 1.0 : 0.0; }}
inline double _clip(double value, double lowest, double highest) {{
    const double raised = lowest > value ? lowest : value;
    return highest < raised ? highest : raised;
}}
{support}

namespace spm {{

struct Variable {{ const char* name; double** values; bool is_constant; }};
inline double {arrays};
inline int32_t* _array_neurons_i;
inline int64_t* _array_defaultclock_timestep;
inline const Variable VARIABLES[] = {{{variables}}};
inline double** const CHANNELS[] = {{{channels}}};
constexpr bool HAS_POISSON_JUMPS = {poisson_jumps:d}, IS_EXTERNAL = {external:d};
{functions}
}}  // namespace spm

#include "program.h"
"""
_FOR_ALL = """
inline void {name}(size_t n) {{
{pointers}
{scalar}
{pragma}
for (size_t _idx = 0; _idx < n; _idx++) {{
const size_t _vectorisation_idx = _idx;
{vector}
}}
}}
"""
_FOR_ONE = """
inline {result} {name}(size_t _idx) {{
const size_t _vectorisation_idx = _idx;
{pointers}
{scalar}
{vector}
{ending}
}}
"""
_INDEPENDENT = """\
#ifdef __clang__
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif"""
"""The pragma that lets the compiler vectorise a step, which reads too many arrays for it to rule out an overlap."""


class _Translator:
    def __init__(self, code: equations.NeuronCode) -> None:
        functions = {name: equations.declare(name) for name in equations.FUNCTIONS}
        for function in functions.values():
            function.implementations.add_implementation("cpp", code="")
        self.group = brian2.NeuronGroup(1, code.state, namespace=functions, name="neurons")

    def parts_of(self, code: str) -> dict[str, str]:
        """Translate Brian2's statements `code` into pieces of C++.

        "scalar" runs once for all neurons, and "vector" once for each neuron. "pointers" declares the arrays that they
        use, and "support" defines Brian2's helper functions.
        """
        assigned = {parse_statement(line)[0] for line in code.splitlines() if line.strip()}
        names = get_identifiers(code) - (assigned - set(self.group.variables))
        variables = self.group.resolve_all(names, {}, user_identifiers=[])
        generator = CPPCodeGenerator(
            variables,
            self.group.variables.indices,
            self.group,
            ["_idx"],
            CPPStandaloneCodeObject,
            "step",
            "stateupdate",
        )
        scalar, vector, keywords = generator.translate({None: code}, np.float64)
        parts = {
            "support": keywords["support_code_lines"],
            "pointers": keywords["pointers_lines"],
            "scalar": scalar[None],
            "vector": vector[None],
        }
        return {name: "\n".join(lines) for name, lines in parts.items()}


def source_of(structure: Structure) -> str:
    code = equations.code_of(structure)
    translator, threshold = _Translator(code), f"fires = {code.threshold}"
    steps = {"integrate": code.step, "integrate_without_noise": code.step_without_noise}
    loops = {"add_kicks": code.kicks, **steps, "find_touches": code.touch}
    functions = [
        _FOR_ALL.format(name=name, pragma=_INDEPENDENT * (name in steps), **translator.parts_of(statements))
        for name, statements in loops.items()
    ]
    functions += [
        _FOR_ONE.format(name="has_fired", result="bool", ending="return fires;", **translator.parts_of(threshold)),
        _FOR_ONE.format(name="reset", result="void", ending="", **translator.parts_of(code.reset)),
    ]
    variables = {name: translator.group.variables[name].constant for name in translator.group.equations.names}
    return _SOURCE.format(
        support=translator.parts_of("\n".join([*loops.values(), threshold, code.reset]))["support"],
        arrays=", ".join(f"*_array_neurons_{name}" for name in sorted({*variables, "touch"})),
        variables=", ".join(
            f'{{"{name}", &_array_neurons_{name}, {int(variables[name])}}}' for name in sorted(variables)
        ),
        channels=", ".join([*(f"&_array_neurons_{name}" for name in code.channels), "nullptr"]),
        poisson_jumps=structure.poisson_jumps,
        external=structure.external,
        functions="".join(functions),
    )
