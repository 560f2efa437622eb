"""Write the table of what each theory supports into docs/theories.md, from what the theories themselves declare."""

from pathlib import Path

from spikemoments.mnn import Theory
from spikemoments.mnn.registry import THEORIES, options_of
from spikemoments.sim import Feature

PAGE = Path(__file__).resolve().parents[1] / "docs" / "theories.md"
START, END = "<!-- scripts/describe_theories.py writes this table. -->\n\n", "\n<!-- The table ends here. -->"


def subject_of(kind: type[Theory]) -> str:
    if kind.is_of_populations is not Theory.is_of_populations:
        return "populations; in time, their like neurons too"
    return "populations" if kind.of_populations else "single neurons"


def table() -> str:
    kinds = THEORIES.values()
    rows = [
        ["", *(f"`{name}`" for name in THEORIES)],
        ["---"] * (len(kinds) + 1),
        ["It predicts", *map(subject_of, kinds)],
        *(
            [f"It takes a model with {feature}", *("yes" if feature in kind.features else "no" for kind in kinds)]
            for feature in Feature
        ),
        ["Its options", *(", ".join(f"`{name}`" for name in options_of(kind)) for kind in kinds)],
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def with_table(page: str) -> str:
    return page[: page.index(START) + len(START)] + table() + page[page.index(END) :]


if __name__ == "__main__":
    PAGE.write_text(with_table(PAGE.read_text()))
