"""Run the tests with the lowest version of each package that setup.cfg allows.

It needs Python 3.11, the oldest that is supported, and installs into a temporary folder. With --torch it also installs
the lowest torch, which is several GB, and runs the tests that need it. Further arguments go to pytest.
"""

import argparse
import configparser
import re
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TEST_TOOLS = ("elephant", "hypothesis", "pint", "pytest", "pytest-xdist")


def lowest_versions(extras):
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    declared = [setup["options"]["install_requires"], *(setup["options.extras_require"][name] for name in extras)]
    return [f"{name}=={version}" for name, version in re.findall(r"(?m)^([\w-]+)>=([\d.]+)", "\n".join(declared))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", action="store_true")
    options, for_pytest = parser.parse_known_args()
    pinned = lowest_versions(["neo", "train"] if options.torch else ["neo"])
    print(*pinned, flush=True)
    with tempfile.TemporaryDirectory() as folder:
        # The tests run on a copy, so that the build and Numba's cache of this clone stay as they are.
        clone = shutil.copytree(
            ROOT, Path(folder, "clone"), ignore=shutil.ignore_patterns(".*", "build", "__pycache__")
        )
        venv.create(Path(folder, "venv"), with_pip=True)
        python = Path(folder, "venv", "Scripts" if sys.platform == "win32" else "bin", "python")
        subprocess.run([python, "-m", "pip", "install", "--quiet", clone, *pinned, *TEST_TOOLS], check=True)
        tests = ["tests", "--ignore=tests/test_manual.py", "--ignore=tests/test_package.py", "--numprocesses=2"]
        return subprocess.run(
            [python, "-m", "pytest", "-q", *tests, "-m", "not slow", *for_pytest], cwd=clone
        ).returncode


if __name__ == "__main__":
    sys.exit(main())
