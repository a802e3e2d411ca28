import errno
import json

import pandas as pd
import pytest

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
    with pytest.raises(OSError, match="No space"):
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
