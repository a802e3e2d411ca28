"""Each format comes back as it was, without its false alarms."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from metajax import metagen

THERE, STRAYS = range(20, 60), (5, 80, 120)
BOXES = [(x, 0.9 if x in THERE else 0.15) for x in sorted([*THERE, *STRAYS])]


def events(result):
    return result.events.query("present == 1")[["recording", "start", "end"]].to_numpy().tolist()


@pytest.mark.parametrize(
    ("encoding", "separator", "end"),
    [
        ("utf_8", ",", "\n"),
        ("utf_8_sig", ";", "\r\n"),
        ("utf_16", "\t", "\r\n"),
        ("cp1252", ",", "\r"),
    ],
)
def test_a_table_keeps_its_bytes(tmp_path, encoding, separator, end):
    def written(boxes):
        rows = [("frame", "category", "score", "note")]
        rows += [
            (x, "café", score, f'"two{end}lines"' if x in (5, 21) else "") for x, score in boxes
        ]
        lines = [separator.join(map(str, row)) for row in rows]
        return end.join(["Camera 3", lines[0], "", *lines[1:], ""]).encode(encoding)

    (tmp_path / "door.csv").write_bytes(written(BOXES))
    result = metagen.timeline(tmp_path / "door.csv")
    assert result.cleaned == ("cleaned.csv", written([x for x in BOXES if x[0] in THERE]))
    assert events(result) == [["door", 20, 59]]


@pytest.mark.parametrize("ends", [["\r\r\n"], ["\n", "\r", "\r\n"]])
def test_odd_line_ends_do_not_shift_the_rows(tmp_path, ends):
    """On Windows, Python's csv module writes the first kind unless it is told otherwise."""
    lines = ["frame,category,score", *(f"{x},cat,{score}" for x, score in BOXES)]
    content = "".join(x + ends[n % len(ends)] for n, x in enumerate(lines))
    (tmp_path / "x.csv").write_bytes(content.encode())
    cleaned = metagen.timeline(tmp_path / "x.csv").cleaned.content.decode()
    assert cleaned.split() == [x for x in lines if not x.endswith("0.15")]


@pytest.mark.parametrize(
    "times",
    [
        [f"2024-05-01T10:00:{x / 10:06.3f}" for x in range(150)],
        [f"cam_20240501_10{(x + 30) // 60:02}{(x + 30) % 60:02}.jpg" for x in range(150)],
    ],
    ids=["milliseconds", "seconds"],
)
def test_a_clock_is_no_counter(times):
    table = pd.DataFrame([(times[x], "cat", y) for x, y in BOXES])
    table.columns = ["frame", "category", "score"]
    with pytest.raises(ValueError, match="are not numbered"):
        metagen.timeline(table)
    result = metagen.timeline(table, frames=pd.DataFrame({"frame": times}))
    assert events(result) == [["recording", 20, 59]]


def test_a_report_does_not_tell_where_files_are_kept(tmp_path):
    found = [{"category": "1", "conf": 0.9, "frame_number": 4}]
    video = {"file": "a.mp4", "frames_processed": list(range(150)), "detections": found}
    (tmp_path / "m.json").write_text(json.dumps({"images": [video]}))
    page = metagen.report(metagen.timeline([tmp_path / "m.json"]))
    assert "Note: m.json seems to keep" in page
    assert str(tmp_path) not in page


def test_rows_that_were_not_judged_stay(tmp_path):
    table = pd.DataFrame(BOXES, columns=["frame", "score"]).assign(category="cat")
    table = pd.concat([table, table.assign(category="dog")])
    table.to_parquet(tmp_path / "x.parquet", index=False)
    cleaned = metagen.timeline(tmp_path / "x.parquet", where={"category": "cat"}).cleaned
    counts = pd.read_parquet(io.BytesIO(cleaned.content))["category"].value_counts()
    assert counts.to_dict() == {"dog": 43, "cat": 40}


def test_files_that_the_list_names_are_its_recordings(tmp_path):
    table = pd.DataFrame(BOXES, columns=["frame", "score"]).assign(category="cat")
    for name in "ab":
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    frames = pd.concat(pd.DataFrame({"recording": x, "frame": range(150)}) for x in "ab")
    result = metagen.timeline([tmp_path / "a.csv", tmp_path / "b.csv"], frames=frames)
    assert events(result) == [["a", 20, 59], ["b", 20, 59]]
    assert zipfile.ZipFile(io.BytesIO(result.cleaned.content)).namelist() == ["a.csv", "b.csv"]


def test_coco(tmp_path):
    results = [
        {"image_id": x + 500, "category_id": 3, "bbox": [x, 2, 3, 4], "score": score, "mine": [x]}
        for x, score in BOXES
    ]
    images = [{"id": x + 500, "file_name": f"yard/f_{x:04}.jpg"} for x in range(150)]
    (tmp_path / "r.json").write_text(json.dumps(results))
    (tmp_path / "a.json").write_text(
        json.dumps({"images": images, "categories": [{"id": 3, "name": "car"}]})
    )
    result = metagen.timeline(
        tmp_path / "r.json", frames=tmp_path / "a.json", classes=tmp_path / "a.json"
    )
    assert json.loads(result.cleaned.content) == [x for x in results if x["score"] > 0.5]
    assert events(result) == [["yard/f", 20, 59]]
    first = result.questions.iloc[0]
    assert (first["name"], first["right"]) == (
        f"yard/f_{first['frame']:04}.jpg",
        first["frame"] + 3,
    )


def test_megadetector(tmp_path):
    def batch(boxes):
        found = [{"category": "1", "conf": -0.8, "frame_number": 2}]  # marked as a repeat
        found += [
            {"category": "1", "conf": y, "bbox": [x / 200, 0, 0.1, 0.1], "frame_number": x}
            for x, y in boxes
        ]
        video = {
            "file": "a.mp4",
            "frame_rate": 20,
            "frames_processed": list(range(150)),
            "detections": found,
        }
        images = [{"file": "b.mp4", "failure": "unreadable"}, video]
        return {
            "info": {"detector": "v5"},
            "detection_categories": {"1": "animal"},
            "images": images,
        }

    (tmp_path / "m.json").write_text(json.dumps(batch(BOXES)))
    result = metagen.timeline(tmp_path / "m.json")
    assert json.loads(result.cleaned.content) == batch([x for x in BOXES if x[0] in THERE])
    assert result.events.query("present == 1")["start_seconds"].tolist() == [1]


def test_ultralytics_labels(tmp_path):
    for x, score in BOXES:
        (tmp_path / f"my_clip_{x}.txt").write_text(f"0 {x / 200} 0.5 0.1 0.1 {score}\n")
    result = metagen.timeline(tmp_path)
    archive = zipfile.ZipFile(io.BytesIO(result.cleaned.content))
    assert {x for x in archive.namelist() if archive.read(x)} == {f"my_clip_{x}.txt" for x in THERE}
    assert events(result) == [["my_clip", 20, 59]]
    assert result.recordings["start"].tolist() == [1]


def test_motchallenge(tmp_path):
    (tmp_path / "walk/det").mkdir(parents=True)
    lines = [f"{x},-1,{x},9,20,40,{score},-1,-1,-1\n" for x, score in BOXES]
    (tmp_path / "walk/det/det.txt").write_text("".join(lines))
    (tmp_path / "walk/seqinfo.ini").write_text("[Sequence]\nframeRate=19\nseqLength=200\n")
    result = metagen.timeline(tmp_path / "walk/det/det.txt")
    assert result.cleaned.content.decode() == "".join(x for x in lines if ",0.9," in x)
    assert result.recordings.iloc[0].tolist() == ["walk", 1, 200, 200, 19, 1]


@pytest.mark.parametrize("hop", [3, 1.5])
def test_birdnet_counts_in_seconds(tmp_path, hop):
    start, score = np.transpose(BOXES) * [[hop], [1]]
    columns = {
        "Start (s)": start,
        "End (s)": start + 3,
        "Scientific name": "Pica pica",
        "Confidence": score,
    }
    pd.DataFrame(columns).to_csv(tmp_path / "dawn.BirdNET.results.csv", index=False)
    answers = pd.DataFrame({"frame": [start[2], start[3]], "category": "Pica pica", "present": 1})
    result = metagen.timeline(tmp_path / "dawn.BirdNET.results.csv", answers=answers)
    assert events(result) == [["dawn", 20 * hop, 59 * hop]]
    assert result.events.query("present == 1")["end_seconds"].tolist() == [59 * hop + 3]
    assert result.cleaned.content.count(b"\n") == 41
