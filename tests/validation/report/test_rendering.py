import os
import sys
import warnings

import psutil
import pytest

from spikemoments.validation.report import plots, rendering

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def figures(count, when_drawn=lambda k: None):
    made = []
    for k in range(count):
        figure, (axes,) = plots.panels(1, 1.5, 2.0)
        axes.plot([0, 1], [0, k])
        figure.canvas.mpl_connect("draw_event", lambda _, k=k: when_drawn(k))
        made.append(figure)
    return made


def render(monkeypatch, cores, *arguments):
    monkeypatch.setattr(rendering, "available_cores", lambda: cores)
    before = psutil.Process().children()
    try:
        return rendering.render(figures(*arguments))
    finally:
        assert set(psutil.Process().children()) <= set(before)


def test_forks_draw_the_same_images(monkeypatch):
    drawn_here = set()
    images = render(monkeypatch, 3, 5, drawn_here.add)
    assert drawn_here == set()
    assert images == render(monkeypatch, 1, 5)
    assert len(set(images)) == 5
    assert render(monkeypatch, 3, 0) == []


def test_what_a_fork_does_not_deliver_is_drawn_here(monkeypatch):
    def die_in_a_fork(_, here=os.getpid()):  # noqa: B008
        if os.getpid() != here:
            os._exit(1)

    def refuse():
        raise BlockingIOError

    expected = render(monkeypatch, 1, 2)
    assert render(monkeypatch, 2, 2, die_in_a_fork) == expected
    monkeypatch.setattr(os, "fork", refuse)
    assert render(monkeypatch, 2, 2) == expected


def test_the_caller_hears_of_a_forks_warning_and_error(monkeypatch):
    def warn(k):
        if k == 1:
            warnings.warn("from the second figure", stacklevel=1)

    with pytest.warns(UserWarning, match="second figure"):
        render(monkeypatch, 2, 2, warn)
    with pytest.raises(ZeroDivisionError):
        render(monkeypatch, 2, 2, lambda k: 1 / (k - 1))
