import json

import pandas as pd
import pytest

STUDY = ("metagen", "study")


def test_the_study_writes_its_results_and_they_do_not_depend_on_devices(metajax, tmp_path):
    summaries = []
    for devices in ("1", "2"):
        run = metajax(
            *STUDY, "--systems", 301, "--seed", 5, "--out", devices, JAX_NUM_CPU_DEVICES=devices
        )
        assert (run.returncode, run.stderr) == (0, "")
        summaries.append(json.loads((tmp_path / devices / "summary.json").read_text()))
    one, two = summaries
    assert (one["devices"], two["devices"], two["systems"], two["seed"]) == (1, 2, 301, 5)
    assert one["accuracy"] == pytest.approx(two["accuracy"], abs=1e-4)
    assert set(two["accuracy"]) >= {
        *("online", "online_first", "online_last", "retrospective", "lesioned", "thresholding"),
        *("fitted_thresholding", "oracle", "chance"),
    }
    curves = pd.read_csv(tmp_path / "2" / "by_scene.csv")
    assert curves["mse_miss"].tolist() == pytest.approx(two["mse"]["miss"])
    row = next(line for line in run.stdout.splitlines() if "Retrospective" in line)
    assert row.split()[1:] == [f"{two['accuracy']['retrospective']:.1%}", "85.6%"]
    for figure in ("figure2.png", "figure3.png"):
        assert (tmp_path / "2" / figure).read_bytes().startswith(b"\x89PNG")
    assert "other settings (systems, seed)" in metajax(*STUDY, "--out", "2").stderr


def test_the_smallest_study_runs(metajax):
    run = metajax(*STUDY, "--systems=1", "--scenes=1", "--categories=1", "--method=em", "--out=.")
    assert (run.returncode, run.stderr) == (0, "")


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--systems=0", "systems must be"),
        ("--method=gibbs", "unknown method 'gibbs'"),
        ("--particles=1000000000", "particles must be"),
        ("--scenes=1000000000", "over the limit"),
        ("--seed=-1", "seed must be"),
        ("--out=file/out", "file is not a folder"),
    ],
)
def test_bad_options_get_one_line_and_write_nothing(metajax, tmp_path, option, cause):
    (tmp_path / "file").touch()
    run = metajax(*STUDY, "--out=out", option)
    assert run.returncode == 1
    (message,) = run.stderr.splitlines()
    assert cause in message
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_help_does_not_import_jax(metajax):
    run = metajax(*STUDY, "--help", PYTHONPROFILEIMPORTTIME="1")
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"jax", "numpy", "pandas", "matplotlib"}
