import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metajax.io import cells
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
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", ", "),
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
        (CLEAN.replace("subject", "person"), "no column 'subject'; it has person, dot_difference"),
        (CLEAN.replace("feedback", "subject"), "2 columns named 'subject'"),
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
def test_text_survives_our_own_files_and_is_never_a_formula(text):
    written = cells.escape(pa.array([text]))
    assert cells.unescape(written).to_pylist() == [text]
    assert not written[0].as_py().startswith(("=", "@"))
