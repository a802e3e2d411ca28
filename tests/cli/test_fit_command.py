import json

import pandas as pd

from metajax import metagen

NAMES = ["=SUM(A1)", "$x_1$ ^{", "NA", "None"]


def test_fit_writes_its_files_and_keeps_names_as_text(metajax, tmp_path):
    data = metagen.simulate_detections(scenes=100, categories=NAMES, frames=(4, 10))
    for name in ("detections", "frames", "truth"):
        getattr(data, name).to_csv(tmp_path / f"{name}.csv", index=False)

    refused = metajax("metagen", "fit", "detections.csv", "--out", "out")
    assert refused.returncode == 1
    assert "--frames" in refused.stderr
    assert "Traceback" not in refused.stderr
    assert not (tmp_path / "out").exists()

    line = "metagen", "fit", "detections.csv", "--frames", "frames.csv", "--out", "out"
    done = metajax(*line, "--truth", "truth.csv")
    assert done.returncode == 0, done.stderr
    assert "majority vote" in done.stdout
    rates = pd.read_csv(tmp_path / "out/rates.csv", keep_default_na=False)
    assert set(rates["category"]) == {"'=SUM(A1)", *NAMES[1:]}
    files = json.loads((tmp_path / "out/summary.json").read_text())["files"]
    assert {"scenes.csv", "rates_by_score.csv", "learned.json", "rates.png"} <= set(files)

    questions = pd.read_csv(tmp_path / "out/questions.csv", keep_default_na=False)
    for name, rows in {"a.csv": questions[:12], "b.csv": questions[12:]}.items():
        rows.assign(present="yes").to_csv(tmp_path / name, index=False)
    done = metajax(*line, "--answers", "a.csv", "--answers", "b.csv", "--overwrite")
    assert done.returncode == 0, done.stderr
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["counts"]["answers"], summary["warnings"]) == (20, [])

    assert "--out lies in" in metajax("metagen", "fit", ".", "--out", "new").stderr
    over_its_input = metajax(*line, "--learned", "out/learned.json", "--overwrite")
    assert "would replace the input" in over_its_input.stderr
