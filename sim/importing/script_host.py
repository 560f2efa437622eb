"""The process in which a user's script runs: python -m spikemoments.sim.importing.script_host FOLDER

The simulator's call that runs a network is replaced. At the chosen call the network is read, and the process ends, so
that the script never writes results that were not computed.
"""

import os
import pickle
import runpy
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NoReturn

from ..errors import InputError
from .script import ANSWER, CALLS, REACHED, REQUEST, Request
from .translation import Source, Translation, run_or_refuse, translate, variables_of_callers


class Host:
    """Runs the user's script, and answers the parent process through the files in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._n_runs = folder, 0
        self._request: Request = pickle.loads((folder / REQUEST).read_bytes())

    def main(self) -> NoReturn:
        simulator, script, arguments, run, _ = self._request
        try:
            (self._replace_brian2_run if simulator == "brian2" else self._replace_nest_run)()
        except ImportError as error:
            self._answer(f"{simulator} cannot be imported by {sys.executable}: {error}")
        sys.argv, sys.path[:0] = [str(script), *arguments], [str(script.resolve().parent)]
        path = str(script.absolute())
        try:
            runpy.run_path(path, run_name="__main__")
        except SystemExit as end:
            if end.code:
                self._answer(f"it exits with {end.code!r} before it runs a network")
        except BaseException as error:
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:600]
            self._answer(f"it crashes{f' in line {lines[-1]}' if lines else ''} with {cause}")
        made = f"calls it only {self._n_runs} times, so there is no call {run}" if self._n_runs else "never calls it"
        self._answer(f"a network is imported at a call of {CALLS[simulator][0]}, but the script {made}")

    def _answer(self, answer: Translation | str) -> NoReturn:
        """Write the translation, or an error message, for the parent process, and end this process at once."""
        (written := self._folder / f"{ANSWER}-{os.getpid()}").write_bytes(pickle.dumps(answer))
        written.replace(self._folder / ANSWER)
        os._exit(0)

    def _is_chosen(self, duration_ms: float) -> bool:
        """Count a call that runs the network, and return whether it is the call at which to import.

        A run of zero length only prepares the network, and is not counted.
        """
        self._n_runs += duration_ms > 0
        return duration_ms > 0 and self._n_runs == self._request.run

    def _import(self, read: Callable[[], Source]) -> NoReturn:
        """Read and translate the network, answer, and end the process.

        If the script runs its networks in several processes, the first to get here answers, and the others wait.
        """
        try:
            (self._folder / REACHED).touch(exist_ok=False)
        except FileExistsError:
            while True:
                time.sleep(1)
        try:
            source = read()
            self._answer(translate(source, self._request.options, partial(run_or_refuse, source)))
        except InputError as error:
            self._answer(str(error))
        except Exception:  # exit here, or the script could catch the error and carry on
            traceback.print_exc()
            sys.stderr.flush()
            os._exit(1)

    def _replace_brian2_run(self) -> None:
        """Replace `Network.run` by a function that imports the network at the chosen call.

        `set_device` is disabled too, since a standalone device holds no values before it has run.
        """
        brian2, reader = resolve_name("brian2"), resolve_name(f"{__package__}.brian.reader:Brian2Source")
        run, freeze_weights = brian2.Network.run, self._request.options.freeze_weights

        def replaced(
            network: Any, duration: Any, *how: Any, namespace: Any = None, level: int = 0, **more: Any
        ) -> None:
            names = brian2.core.namespace.get_local_namespace(level + 1) if namespace is None else namespace
            if self._is_chosen(duration_ms := 1000 * float(duration)):
                brian2.Network.run = run
                self._import(partial(reader, network, names, variables_of_callers(), duration_ms, freeze_weights))
            run(network, duration, *how, namespace=names, **more)

        brian2.Network.run, brian2.prefs.codegen.target = replaced, "numpy" if self._request.run == 1 else "auto"
        for module in (brian2, brian2.only, brian2.devices, sys.modules["brian2.devices.device"]):
            vars(module)["set_device"] = lambda *_, **__: None

    def _replace_nest_run(self) -> None:
        nest, reader = resolve_name("nest"), resolve_name(f"{__package__}.nest.reader:NestSource")
        calls = {name: getattr(nest, name) for name in CALLS["nest"]}

        def replaced(name: str, t: float) -> None:
            if self._is_chosen(t):
                vars(nest).update(calls)
                if name == "Run":
                    nest.Cleanup()
                self._import(
                    partial(reader, nest, variables_of_callers(), float(t), self._request.options.freeze_weights)
                )
            calls[name](t)

        vars(nest).update({name: partial(replaced, name) for name in calls})


if __name__ == "__main__":
    Host(Path(sys.argv[1])).main()
