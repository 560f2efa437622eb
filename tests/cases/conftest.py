import json

import pytest


@pytest.fixture
def answer(command):
    """The JSON of a command that must succeed."""

    def run(*arguments):
        status, output, errors = command(*arguments, "--json")
        assert status == 0, errors
        return json.loads(output)

    return run


@pytest.fixture
def refusal(command):
    """The message of a command that must refuse its input."""

    def run(*arguments):
        status, output, errors = command(*arguments)
        assert (status, output) == (2, "")
        assert "Traceback" not in errors
        return " ".join(errors.split())

    return run
