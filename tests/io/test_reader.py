import csv
import os
import re
import threading

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from metajax.io import cells, delimited
from metajax.io.reader import read_table

CLEAN = "subject,dot_difference,feedback\n007,0.5,1\n7,24,0\nZoë,,1\n"
EXPECTED = (["007", "7", "Zoë"], ["0.5", "24.0", "nan"], [1, 0, 1])


def read(source, **options):
    table = read_table(source, [["subject", "dot_difference"]], ["feedback"], **options)
    numbers = list(map(str, table.numbers("dot_difference")))
    return (
        list(table.labels("subject")),
        numbers,
        table.one_of("feedback", (0, 1), required=True).tolist(),
    )


def saved(folder, content):
    path = folder / "trials[1].csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("0.5", "0,5"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r"),
        '"subject" "dot_difference" "feedback"\n"1" "007" 0.5 1\n"2" "7" 24 0\n"5" "Zoë" NA 1\n',
        "subject\tdot_difference\tfeedback\n1\t007\t0.5\t1\n2\t7\t24\t0\n3\tZoë\tNA\t1\n",
        "subject,dot_difference,feedback,subject\n007,0.5,1,007\n7,24,0,7\nZoë,,1,Zoë\n",
        CLEAN.replace("7,24,0\nZoë,,1", "\ufeffFeedback,subject,dot_difference\n0,7,24\n1,Zoë,"),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ", ").replace("0.5", '"0,5"').replace("24", '"24"'),
        CLEAN.replace(",,", ",NA,").replace(",", "   "),
        CLEAN.replace("feedback", "feedback,note").replace(",0\n", ',0,"two\nlines"\n'),
        CLEAN.replace("dot_difference", '"dot\ndifference"'),
        CLEAN.replace("ë", "e\N{COMBINING DIAERESIS}").replace("\n7,24", "\n７,２４"),
        "```\n" + CLEAN.replace("back\n", "back\n-,--,-\n") + "```\n",
        'My "study, part 2; final\n\n' + CLEAN + ",,\n",
        CLEAN.replace("subject,dot_difference", " Subject ,Dot Difference"),
        CLEAN.replace("0.5", '"0,5"').replace(",,", ",N/A,").replace(",1\n", ",TRUE\n"),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    assert read(saved(tmp_path, content)) == EXPECTED


def test_frames_workbooks_and_parquet(tmp_path):
    frame = pd.read_csv(saved(tmp_path, CLEAN))
    frame.to_excel(tmp_path / "a.xlsx", startrow=2, index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    for source in (frame, frame.set_index("subject"), tmp_path / "a.xlsx", tmp_path / "a.parquet"):
        assert read(source) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\n" + CLEAN.replace("24", "many"), "row 5, column 'dot_difference': .* 'many'"),
        (CLEAN.replace("24,0", "24,2"), "row 3, column 'feedback': expected 0 or 1, found '2'"),
        (CLEAN.replace("\n7,", "\n,"), "row 3, column 'subject': .* an empty cell"),
        (CLEAN.replace("24", '"1,250"'), "row 3, .* thousands"),
        (CLEAN.replace("0.5", "0,5"), "row 2: more cells"),
        (CLEAN.replace("24", "2,4,4"), "row 3: more cells"),
        (CLEAN.replace("24", '"24'), "row 3: a quote"),
        (CLEAN.replace("24,0", '24,"0'), "row 3: a quote"),
        (CLEAN.replace("\n007", "\n\n\n007").replace("24,0", "24"), "row 5, column 'feedback'"),
        (CLEAN.replace("feedback", "x," * 5000 + "feedback"), "over 5,000 columns"),
        (CLEAN.replace("subject", "person"), "no column 'subject'; it has person, dot_difference"),
        (CLEAN.replace("feedback", "subject"), "2 columns named 'subject', and they differ"),
        (CLEAN.replace("24", "#DIV/0!"), "row 3, column 'dot_difference': .* spreadsheet's error"),
        (CLEAN.replace("Zoë", "#REF!"), "row 4, column 'subject': .* spreadsheet's error"),
        (CLEAN.replace("007", '"007').replace("Zoë", 'Zoë"'), "row 2: a quote"),
        ("subject,dot_difference,feedback\n1,0,5,1\n2,0,7,0\n", "row 2: more cells"),
        (CLEAN.splitlines()[0], "no rows"),
        ("", "is empty"),
        (bytes(range(256)), "not a text file"),
    ],
)
def test_errors_name_their_place(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(saved(tmp_path, content))


def test_other_names_and_selected_rows(tmp_path):
    path, columns = saved(tmp_path, CLEAN.replace("subject", "ID")), {"subject": "id"}
    assert read(path, columns=columns, where={"subject": 7})[0] == ["7"]
    assert read(path, columns=columns, where={"Id": ["007", "zoë"]})[0] == ["007", "Zoë"]
    assert read(path, columns=columns, where={"feedback": "1.0"})[0] == ["007", "Zoë"]
    with pytest.raises(ValueError, match="no rows where feedback is 5"):
        read(path, columns=columns, where={"feedback": 5})


@given(st.text("'=+-@a1 "))
def test_text_survives_our_own_files_and_is_never_a_formula(label):
    written = cells.escape(pa.array([label]))
    assert cells.unescape(written).to_pylist() == [label]
    assert not written[0].as_py().startswith(("=", "@"))


def test_a_large_file_is_read_in_blocks_with_its_row_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_MOST_BYTES_HELD", 64)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 64)
    rows = ["a,0.5,1", '"b\nc",2,0,', "", "d,3,1"] * 20
    content = "\ufeffTitle\nsubject,dot_difference,feedback\n" + "\n".join(rows)
    assert read(saved(tmp_path, content))[0] == ["a", "b\nc", "d"] * 20
    with pytest.raises(ValueError, match=r"row 83, column 'dot_difference': .* 'x'"):
        read(saved(tmp_path, content + "\ne,x,1"))
    expected = read(saved(tmp_path, CLEAN))[0]
    assert read(saved(tmp_path, CLEAN.encode("cp1252")))[0] == expected
    late = "subject,dot_difference,feedback\n" + "a,1,1\n" * 200_000 + "Zoë,1,1\n"
    for encoding in ("cp1252", "utf-16"):
        assert read(saved(tmp_path, late.encode(encoding)))[0][-1] == "Zoë"


@given(
    st.lists(st.lists(st.text('a1,;" \né', max_size=4), max_size=3), max_size=8),
    st.sampled_from(",;\t"),
)
def test_ragged_and_quoted_rows_are_read_as_python_wrote_them(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "ragged.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([["a", "b", "c"], *rows])
    lines = [line for row in rows for cell in row if "\n" in cell for line in cell.split("\n")]
    assume(all(separator not in line for line in lines))  # or they would look like rows
    table = read_table(path, [["a", "b", "c"]], may_be_empty=True)
    cells_read = zip(*table.columns.values(), strict=True)
    assert {n: [x.strip() for x in row] for n, row in zip(table.rows, cells_read, strict=True)} == {
        number: [x.strip() for x in (*row, "", "", "")[:3]]
        for number, row in enumerate(rows, start=2)
        if "".join(row).strip()
    }


@given(st.lists(st.text("01.,-+e% ", max_size=5)))
def test_one_number_is_read_as_many_are(texts):
    np.testing.assert_array_equal(cells.to_numbers(texts), list(map(cells.to_number, texts)))


def test_natural_order():
    ordered = ["-1", "2", "007", "7", "10", "s", "s2", "s10", "s10b", "s-1"]
    assert cells.natural_order(ordered[::-1]) == ordered


@given(st.lists(st.text("019ab-é", max_size=6).map("s".__add__), unique=True))
def test_natural_order_compares_runs_of_digits_as_numbers(labels):
    def key(label):
        return [int(x) if i % 2 else x for i, x in enumerate(re.split(r"(\d+)", label))], label

    assert cells.natural_order(labels) == sorted(labels, key=key)


@pytest.mark.parametrize("name", ["猫", "野猪", "łoś"])
def test_utf_8_is_never_taken_for_another_encoding(tmp_path, name):
    rows = "".join(f"{subject},0.5,1\n" for subject in [name, "=SUM(A1)", "$x_1$", "007"] * 30)
    assert read(saved(tmp_path, "subject,dot_difference,feedback\n" + rows))[0][0] == name


def test_a_long_cell_of_json_is_only_a_cell(tmp_path):
    cell = '"{""a"": 1, ""b"": ""' + "x" * 200_000 + '""}"'
    content = f"subject,dot_difference,feedback,log\na,0.5,1,{cell}\nb,1,0,\n"
    assert read(saved(tmp_path, content))[0] == ["a", "b"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    content = "subject,dot_difference,feedback\nRené,0.5,1\n".encode("cp1252")
    threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
    assert read(pipe)[0] == ["René"]


@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A"])
def test_a_workbooks_error_stops_the_run_only_in_a_needed_column(tmp_path, error):
    frame = pd.read_csv(saved(tmp_path, CLEAN), dtype=object)
    frame.assign(note=error).to_excel(tmp_path / "a.xlsx", index=False)
    assert read(tmp_path / "a.xlsx") == EXPECTED
    frame.assign(dot_difference=[1, error, 2]).to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(ValueError, match=f"row 3, column 'dot_difference': .*{error}"):
        read(tmp_path / "a.xlsx")


@given(
    st.integers(0, 5), st.integers(1, 6), st.integers(0, 2), st.sampled_from(['5"', 'a "b"', ""])
)
def test_a_stray_quote_never_swallows_rows(tmp_path_factory, row, gap, column, closing):
    rows = [["a", "0.5", "1"] for _ in range(12)]
    for each in rows:
        each.insert(column * 3 // 2, "ok")
    rows[row][column * 3 // 2], rows[row + gap][column * 3 // 2] = '"too fast', closing
    header = ["subject", "dot_difference", "feedback"]
    header.insert(column * 3 // 2, "note")
    content = "\n".join(map("\t".join, [header, *rows]))
    with pytest.raises(ValueError, match=f"row {row + 2}: a quote"):
        read(saved(tmp_path_factory.getbasetemp(), content))
