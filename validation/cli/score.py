"""The `score` command. Nothing but the standard library is imported until it runs."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..scoring.result import Scores


_COLUMNS = {
    "correct": "1 or 0, true or false (default: correct or accuracy)",
    "stimulus": "what was shown",
    "response": "what was answered",
    "error": "the error of a continuous report",
    "confidence": "higher is surer",
    "uncertainty": "in place of confidence; lower is surer",
    "sd": "in place of confidence; the stated SD of the error",
    "count": "how many trials each row stands for",
    "evidence": "the stimulus's strength, perhaps with a sign, for the figures (default: also coherence or contrast)",
    "rt": "the reaction time, for the figures",
}


def add_score_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("trials", type=Path, metavar="TRIALS", help="a CSV or other text table, one row a trial")
    parser.add_argument(
        "--by", action="append", metavar="COLUMN", help="also score each group of this column; may be repeated"
    )
    columns = parser.add_argument_group("columns", "Each is found under its own name, in any letter case, or give:")
    for role, text in _COLUMNS.items():
        columns.add_argument(f"--{role}", metavar="COLUMN", help=text)
    columns.add_argument(
        "--ignore", action="append", default=[], metavar="COLUMN", help="leave it unread; may be repeated"
    )
    values = parser.add_argument_group("values")
    values.add_argument(
        "--task", type=str.lower, choices=("choice", "continuous"), help="default: continuous with an error column"
    )
    values.add_argument("--period", type=float, metavar="P", help="reports are angles that repeat after P, such as 180")
    values.add_argument(
        "--boundary", type=float, metavar="X", help="of a graded stimulus: below X the lower response is right"
    )
    values.add_argument(
        "--confidence-scale",
        type=_scale,
        metavar="SCALE",
        help="probability, percent, rating, or a range of ratings such as 1..4 (default: probability if within 0 to 1)",
    )
    values.add_argument(
        "--fold", action=argparse.BooleanOptionalAction, help="confidence is on one scale from sure A to sure B"
    )
    values.add_argument(
        "--missing",
        action="append",
        default=[],
        metavar="CODE",
        help="leave out the rows that hold this word or number; may be repeated",
    )
    intervals = parser.add_argument_group("intervals")
    intervals.add_argument("--seed", type=int, default=0, help="default: 0")
    intervals.add_argument("--resamples", type=int, default=1000, metavar="N", help="0: no intervals (default: 1000)")


def _scale(text: str) -> str | tuple[float, float]:
    ends = re.fullmatch(r"(-?\d+(?:\.\d+)?) *(?:\.\.|[-:,]|to) *(-?\d+(?:\.\d+)?)", text.strip())
    return (float(ends[1]), float(ends[2])) if ends else text.lower()


def run_score(options: argparse.Namespace) -> "Scores":
    from ..scoring import score

    names = ("by", "task", "period", "boundary", "confidence_scale", "fold", "ignore", "missing", "seed", "resamples")
    columns = {role: name for role in _COLUMNS if (name := getattr(options, role)) is not None}
    settings = {name: getattr(options, name) for name in names}
    return score(options.trials, columns=columns, progress=not options.quiet, **settings)
