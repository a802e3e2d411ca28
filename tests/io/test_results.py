import errno
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from metajax.io import writer
from metajax.io.results import check_destination, write_results

TABLES = {"a.csv": pd.DataFrame({"x": [1.5]})}


def summary(**settings):
    return {"command": "demo", "settings": settings}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


class FullDisk:
    def savefig(self, path, **_):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")


def test_a_rerun_replaces_its_own_files_and_keeps_others(tmp_path):
    out = tmp_path / "new" / "out"
    write_results(out, summary(n=1), {"a.csv": pd.DataFrame({"x": [0]})}, overwrite=False)
    (out / "notes.txt").write_text("mine")
    write_results(out, summary(n=1), TABLES, overwrite=False)
    assert {path.name for path in out.iterdir()} == {"a.csv", "notes.txt", "summary.json"}
    assert (out / "a.csv").read_text() == "x\n1.5\n"


def test_other_settings_need_overwrite(tmp_path):
    write_results(tmp_path, summary(n=1), TABLES, overwrite=False)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=r"other settings \(n\)"):
        write_results(tmp_path, summary(n=2), TABLES, overwrite=False)
    assert contents(tmp_path) == before
    write_results(tmp_path, summary(n=2), TABLES, overwrite=True)
    assert json.loads((tmp_path / "summary.json").read_text())["settings"] == {"n": 2}


@pytest.mark.parametrize("name", ["a.csv", "summary.json"])
def test_a_users_file_of_the_same_name_is_kept(tmp_path, name):
    (tmp_path / name).write_text("[1]")
    with pytest.raises(ValueError, match=f"already holds {name}"):
        check_destination(tmp_path, TABLES, "demo", {}, overwrite=False)


@pytest.mark.parametrize("earlier_run", [False, True])
def test_a_failed_write_leaves_no_trace(tmp_path, earlier_run):
    if earlier_run:
        write_results(tmp_path / "out", summary(), {"a.csv": pd.DataFrame()}, overwrite=False)
    before = contents(tmp_path)
    with pytest.raises(OSError, match=r"No space.* no file was changed.*out"):
        write_results(tmp_path / "out", summary(), TABLES | {"b.png": FullDisk()}, overwrite=False)
    assert contents(tmp_path) == before


def test_an_earlier_runs_other_files_do_not_linger(tmp_path):
    write_results(tmp_path, summary(n=1), TABLES | {"b.csv": TABLES["a.csv"]}, overwrite=False)
    write_results(tmp_path, summary(n=2), TABLES, overwrite=True)
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", "summary.json"}


def test_leaving_an_option_out_is_another_setting(tmp_path):
    write_results(tmp_path, summary(by="drug"), TABLES, overwrite=False)
    with pytest.raises(ValueError, match=r"other settings \(by\)"):
        write_results(tmp_path, summary(), TABLES, overwrite=False)


def test_tables_keep_their_values_and_hold_no_formulas(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_ROWS_IN_A_BLOCK", 1)
    table = pd.DataFrame(
        {
            "=name": pd.Categorical(["=SUM(A1)", 'a,"b"', None, "-1", "$x_1$"]),
            "p": [0.1 + 0.2, 1 / 3, np.nan, 1e-300, -np.inf],
            "n": [1, 2, 3, 4, 2**62],
            "ok": [True, False, True, True, True],
        }
    )
    write_results(tmp_path, summary(), {"a.csv": table}, overwrite=False)
    assert (tmp_path / "a.csv").read_text().splitlines() == [
        "'=name,p,n,ok",
        "'=SUM(A1),0.3,1,True",
        '"a,""b""",0.333333333333,2,False',
        ",,3,True",
        "-1,1e-300,4,True",
        f"$x_1$,-inf,{2**62},True",
    ]


def test_what_was_learned_saves_itself(tmp_path):
    class Learned:
        def save(self, path):
            path.write_text("{}")

    write_results(tmp_path, summary(), {"learned.json": Learned()}, overwrite=False)
    assert (tmp_path / "learned.json").read_text() == "{}"


@pytest.mark.parametrize("moves", range(4))
def test_ctrl_c_while_files_move_in_leaves_one_whole_run(tmp_path, monkeypatch, moves):
    old = dict.fromkeys(["a.csv", "b.csv", "c.csv"], pd.DataFrame({"x": [0]}))
    write_results(tmp_path, summary(n=1), old, overwrite=False)
    replace, calls = Path.replace, iter(range(9))

    def interrupted(path, target):
        replace(path, target)
        if next(calls) == moves:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_results(tmp_path, summary(n=2), TABLES | {"b.csv": TABLES["a.csv"]}, overwrite=True)
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", "b.csv", "summary.json"}
    assert {path.read_text() for path in tmp_path.glob("*.csv")} == {"x\n1.5\n"}
    assert json.loads((tmp_path / "summary.json").read_text())["settings"] == {"n": 2}


@pytest.mark.skipif(os.name != "posix" or os.geteuid() == 0, reason="root writes anywhere")
def test_a_read_only_folder_is_refused_before_any_work(tmp_path):
    tmp_path.chmod(0o500)
    with pytest.raises(ValueError, match="is read-only"):
        check_destination(tmp_path / "out", TABLES, "demo", {}, overwrite=False)
