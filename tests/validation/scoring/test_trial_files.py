import csv
import io
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spikemoments.sim import InputError
from spikemoments.validation.scoring import score

CLEAN = "correct,confidence\n1,0.90\n1,0.80\n1,0.60\n0,0.70\n0,0.60\n"
HEADER, ROWS = CLEAN.split("\n", 1)
seeded = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


@pytest.fixture
def scored(tmp_path):
    def read(content, **settings):
        (tmp_path / "trials.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return score(tmp_path / "trials.csv", resamples=0, **settings)

    return read


SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"0\.(\d+)", r'"0,\1"', CLEAN),
    "excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "byte-order mark and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "aligned by spaces": CLEAN.replace(",", "    "),
    "padded quotes": re.sub(r"([^,\n]+)", r' "\1" ', CLEAN),
    "a title that names the columns": "Accuracy and confidence\nRun 3, day 2\n\n" + CLEAN,
    "a comment that names the columns": "# correct, confidence\n# as saved\n" + CLEAN,
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n\n,\n"),
    "letter case": CLEAN.replace(HEADER, " ACCURACY , Confidence"),
    "true and false": CLEAN.replace("\n1", "\nTRUE").replace("\n0", "\nFalse"),
    "percent signs": re.sub(r"0\.(\d+)", r"\1 %", CLEAN),
    "percent in the heading": CLEAN.replace("0.", "").replace("confidence", "confidence (%)"),
    "missing cells": CLEAN + "NA,0.5\n1,NaN\n0,\nnan,#N/A\n",
    "two files joined": CLEAN.replace("0,0.70", HEADER + "\n0,0.70"),
    "a footer": CLEAN + "\nExported on Monday\n",
    "a row of totals": CLEAN + "Total,3.6\n",
    "r's row names": "correct confidence\n"
    + "".join(f'"{k + 1}" {r}\n' for k, r in enumerate(ROWS.split())).replace(",", " "),
    "long quoted prompts": f"{HEADER},prompt\n" + ROWS.replace("\n", f',"a, ""b""\n{"x" * 140_000}"\n'),
    "thousands of columns": HEADER + ",neuron" * 4000 + "\n" + ROWS.replace("\n", ",0" * 4000 + "\n"),
    "markdown": re.sub(r"(.+),(.+)", r"| \1 | \2 |", CLEAN.replace("\n", "\n---,---\n", 1)),
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(scored, name):
    scores = scored(SAVED[name])
    assert (scores.overall.n_trials, scores["auroc2"].value) == (5, 0.75)
    assert scores["brier"].value == pytest.approx(0.212)


def test_rows_that_are_left_out_are_counted_and_named(scored):
    scores = scored(CLEAN + "1,NA\n\n0,NA\n")
    assert scores.n_dropped == 2
    assert scores.warnings == ("confidence is missing in 2 of 7 rows (first in row 7), which are left out.",)


def test_a_condition_called_mean_is_not_a_summary(scored):
    assert scored("task,error,sd\nmean,1,1\nmean,3,2\n").overall.n_trials == 2
    assert scored("task,error,sd\na,1,1\na,3,2\nMean,2,1.5\n").overall.n_trials == 2


@pytest.mark.parametrize(
    "column",
    [("1,500", "2,5"), ('"1,500.0"', "-1497"), ("1.500,0", "\u22121497"), ("1 500", "1497"), ("1,500", "2,500")],
)
def test_marks_are_read_from_their_context(scored, column):
    expected = 2 if column[1].startswith("2") else 1498.5
    assert scored(f"error;sd\n{column[0]};1\n{column[1]};2\n")["mean_abs_error"].value == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\n" + CLEAN + "1,high\n", "column confidence, row 9 is 'high', but must be a number"),
        ('q,correct,confidence\n"a\nb",1,0.5\nc,maybe,1\n', "column correct, row 4 is 'maybe'"),
        (CLEAN + "1,inf\n", "row 7 is 'inf'"),
        (CLEAN + "1,1e999\n", "row 7 is '1e999', but must be at most"),
        (CLEAN + "1,80%\n", "row 7 is '80%', but row 2 has no percent sign"),
        (CLEAN.replace(".", ","), "row 2 has 3 cells, but the header in row 1 has 2"),
        (CLEAN + '1,"0.5\n1,0.5\n', "row 7 has a quotation mark"),
        ('error,sd\n"1,500",1\n2,1\n', "row 2 is '1,500', which could have decimals or thousands"),
        ("error;sd\n1.500;1\n2,5;1\n", "row 2 is '1.500', which could have decimals or thousands"),
        ("correct,sureness\n1,2\n", "no column confidence .* 'correct', 'sureness'"),
        ("hit;confidence\n1;2\n", "no column correct .* 'hit', 'confidence'"),
        ("correct,confidence,confidence\n1,2,3\n", "columns 2 .* and 3 .* could both be confidence"),
        ("correct,confidence\n1,NA\n", "confidence has no value in any row"),
        (HEADER, "no trials"),
        ("\n", "is empty"),
        ('{"correct": 1, "confidence": 0.5}\n', "looks like JSON"),
        (b"PK\x03\x04\x14\0\0\0", "not a text file"),
        pytest.param(CLEAN + "\n" * 5_000_000, "the limit is 5,000,000", id="too long"),
    ],
)
def test_what_cannot_be_read_is_named(scored, content, message):
    with pytest.raises(InputError, match=message):
        scored(content)


@settings(seeded, max_examples=60)
@given(
    rows=st.lists(
        st.tuples(st.text('ab7 ,;"|=\u00e9', max_size=6), st.floats(-1e6, 1e6, width=32), st.integers(1, 6)),
        min_size=1,
        max_size=8,
    ),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-16", "cp1252"]),
)
def test_any_written_table_scores_as_its_columns_do(scored, rows, separator, quoting, encoding):
    rows, header, text = [(f"x{name}x", *rest) for name, *rest in rows], ("who", "error", "confidence"), io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([header, *rows])
    expected = score(dict(zip(header, zip(*rows, strict=True), strict=True)), by="who", resamples=0)
    found = scored(text.getvalue().encode(encoding), by="who")
    assert (found.overall, found.groups) == (expected.overall, expected.groups)


@settings(seeded, max_examples=150)
@given(st.sampled_from(["", HEADER, "stimulus,response,conf", "error;sd"]), st.text('01.,;"\n -%aNe', max_size=40))
def test_any_text_gives_scores_or_a_message(scored, header, text):
    try:
        scores = scored(f"{header}\n{text}")
    except InputError:
        return
    assert all((one.value is None) != (one.reason is None) for one in scores.overall.measures.values())
