import json

import pandas as pd


def test_simulate_fit_and_predict_agree_and_keep_ids_as_text(metajax, tmp_path):
    (tmp_path / "people.csv").write_text("Subject;k_conf\n007;0,01\n7;0,02\n=SUM(A1);0,005\n")
    for line in (
        "simulate --subjects people.csv --out simulated",
        "fit simulated/trials.csv --out fitted",
        "predict simulated/trials.csv --subjects fitted/subjects.csv --out predicted",
    ):
        run = metajax("spe", *line.split())
        assert (run.returncode, run.stderr) == (0, "")
    fitted, predicted = (pd.read_csv(tmp_path / x / "blocks.csv") for x in ("fitted", "predicted"))
    pd.testing.assert_frame_equal(fitted, predicted)
    assert set(fitted["subject"]) == {"007", "7", "'=SUM(A1)"}
    assert (tmp_path / "fitted/choices.png").exists()

    with_own_input = "fit simulated/trials.csv --subjects simulated/subjects.csv"
    before = (tmp_path / "simulated/subjects.csv").read_bytes()
    for line, cause in {
        f"{with_own_input} --out simulated --overwrite": "replace the input",
        "fit absent.csv --out new": "absent.csv: No such file",
        "fit people.csv --out new": "people.csv has no column 'block'",
    }.items():
        run = metajax("spe", *line.split())
        (message,) = run.stderr.splitlines()
        assert run.returncode == 1
        assert cause in message
    assert (tmp_path / "simulated/subjects.csv").read_bytes() == before
    assert not (tmp_path / "new").exists()


def test_an_omitted_option_is_refused_before_the_work(metajax, tmp_path):
    settings = {"table": "bad.csv", "seed": 0, "where": {"group": ["a"]}, "float64": False}
    earlier = {"command": "spe recency", "settings": settings}
    (tmp_path / "summary.json").write_text(json.dumps(earlier))
    (tmp_path / "bad.csv").write_text("reading this would fail with another message")
    assert "other settings (where)" in metajax("spe", "recency", "bad.csv", "--out=.").stderr
