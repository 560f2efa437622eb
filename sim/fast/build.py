"""Compile the program for a structure, once, into a cache that processes can share."""

import hashlib
import os
import platform
import shlex
import shutil
import tempfile
import warnings
from functools import cache
from importlib.metadata import version
from pathlib import Path

from ..cache import cache_folder
from ..errors import InputError, SimulationError
from .plan import Structure
from .processes import Processes, worker_command

_HERE = Path(__file__).parent
_FLAGS = ["-std=c++17", "-w", "-O2", "-fno-math-errno", "-fno-trapping-math"]
_TUNING_BY_PROCESSOR = {"x86_64": ["-march=native", "-mprefer-vector-width=512"], "arm64": ["-mcpu=native"]}
_GCC_VECTORS, _CLANG_VECTORS = ["-ftree-vectorize", "-fvect-cost-model=dynamic"], ["-fvectorize"]
_UNTUNED = "{compiler} could not make the tuned build, so simulations are slower. A recent g++ or clang++ in CXX can."
_COMPILER_ADVICE = (
    "Name a working C++17 compiler in CXX, such as CXX=g++, or unset CXX to take the first on the path. "
    "With CXX=none the simulation runs in NumPy, which is many times slower."
)


def find_compiler() -> list[str] | None:
    """The command of the C++ compiler: $CXX, else the first one on the path."""
    if os.name == "nt":
        return None
    for name in [os.environ["CXX"]] if os.environ.get("CXX") else ["g++", "c++", "clang++"]:
        command = shlex.split(name)
        if command and (path := shutil.which(command[0])):
            return [os.path.abspath(path), *command[1:]]
    return None


@cache
def _toolchain() -> bytes:
    """All that a program depends on besides its structure. Machines may share one home folder."""
    cpu_info = Path("/proc/cpuinfo")
    lines = cpu_info.read_text().splitlines() if cpu_info.exists() else []
    cpu = next((line for line in lines if line.startswith(("flags", "Features"))), platform.processor())
    paths = [*_HERE.glob("*.h"), *_HERE.glob("*.py"), *(_HERE.parent / "components").glob("*.py")]
    sources = [path.read_bytes() for path in sorted(paths)]
    return b"".join([*sources, f"{version('brian2')} {platform.machine()} {cpu}".encode()])


def program_for(structure: Structure, compiler: list[str], processes: Processes) -> Path:
    """The path of the compiled program. It appears whole or not at all, and a damaged one is built again."""
    key = hashlib.sha256(_toolchain() + repr((structure, compiler)).encode()).hexdigest()[:24]
    program = cache_folder() / key
    if _is_intact(program):
        return program
    from filelock import FileLock  # slow to import, and only a first build needs it

    try:
        program.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(program.with_suffix(".lock")):
            if not _is_intact(program):
                with tempfile.TemporaryDirectory(dir=program.parent, ignore_cleanup_errors=True) as folder:
                    source = Path(folder, "program.cpp")
                    processes.run("Brian2's code generation", [*worker_command(structure), str(source)])
                    built = _compile(source, compiler, processes)
                    program.with_suffix(".sha256").write_bytes(_checksum(built))
                    built.replace(program)
    except OSError as error:
        raise InputError(
            f"cannot write the build cache {program.parent}: {error.strerror}; set SPIKEMOMENTS_CACHE to another folder"
        ) from None
    return program


def _checksum(program: Path) -> bytes:
    return hashlib.sha256(program.read_bytes()).hexdigest().encode()


def _is_intact(program: Path) -> bool:
    try:
        return os.access(program, os.X_OK) and _checksum(program) == program.with_suffix(".sha256").read_bytes()
    except OSError:
        return False


def _tuning(compiler: list[str], processes: Processes) -> list[str]:
    """Return the flags for this processor and compiler. The compiler is asked, since on a Mac even `g++` is Clang."""
    is_clang = b"clang" in processes.run(f"the C++ compiler {shlex.join(compiler)}", [*compiler, "--version"])
    for_processor = _TUNING_BY_PROCESSOR.get(platform.machine(), ["-march=native"])
    return [*for_processor, *(_CLANG_VECTORS if is_clang else _GCC_VECTORS)]


def _compile(source: Path, compiler: list[str], processes: Processes) -> Path:
    """Compile it tuned for this processor, or failing that with portable flags."""
    program = source.with_suffix("")
    command = [*compiler, *_FLAGS, f"-I{_HERE}", "-o", str(program), str(source)]
    for tuned in (True, False):
        try:
            arguments = _tuning(compiler, processes) if tuned else []
            processes.run(f"the C++ compiler {shlex.join(compiler)}", [*command, *arguments])
        except SimulationError as error:
            failure = str(error)
        else:
            if program.exists():
                if not tuned:
                    warnings.warn(_UNTUNED.format(compiler=shlex.join(compiler)), stacklevel=1)
                return program
            failure = f"the C++ compiler {shlex.join(compiler)} made no program."
    raise SimulationError(f"{failure}\n{_COMPILER_ADVICE}")
