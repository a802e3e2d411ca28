"""Camera traps' classifiers, BirdNET's kinds of table, MOTChallenge and Label Studio."""

import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metajax.io.detectors import read_detections

FOX, BLANK = "a;mammalia;carnivora;canidae;vulpes;vulpes;red fox", "b;;;;;;blank"
CSV = "Start (s),End (s),Scientific name,Common name,Confidence,File\n"
RAVEN = "Selection\tBegin Time (s)\tEnd Time (s)\tCommon Name\tConfidence\tBegin Path\n"
KALEIDOSCOPE = "INDIR,FOLDER,IN FILE,OFFSET,DURATION,"


def boxes(found):
    return found.boxes[["scene", "frame", "category", "score"]].to_numpy().tolist()


def sizes(found):
    return dict(zip(found.views["scene"], found.views["frames"], strict=True))


def test_megadetectors_repeats_and_blanks_are_no_detections(save):
    found = [
        {"category": "1", "conf": -0.5},
        {"category": "1", "conf": 0.5, "classifications": [["1", 0.9]]},
        {"category": "1", "conf": 0.5, "classifications": [["2", 0.9]]},
        {"category": "1", "conf": 0.5, "classifications": [["0", 0.5]], "bbox": [float("nan")]},
    ]
    document = {
        "detection_categories": {"1": "animal"},
        "classification_categories": {"0": "fox", "1": "blank", "2": "no cv result"},
        "images": [{"file": "a", "detections": found}],
    }
    read = read_detections(save("m.json", document))
    assert boxes(read) == [["a", "a", "animal", 0.5], ["a", "a", "fox", 0.25]]
    assert list(read.boxes["category"].cat.categories) == ["animal", "fox"]
    assert list(read.notes["left_out"].values()) == [1, 1]


def test_speciesnet(save):
    box = {"label": "animal", "conf": 0.5}
    images = [
        {"detections": [box], "prediction": FOX, "prediction_score": 0.75},
        {"detections": [box], "prediction": BLANK, "prediction_score": 0.99},
        {"detections": [box], "prediction": "c;no cv result", "failures": ["GEOLOCATION"]},
        {"failures": ["DETECTOR"]},
        {"detections": [box | {"processed_classification": {"class": FOX, "score": 0.5}}]},
        {"classifications": {"classes": [FOX, BLANK], "scores": [0.625, 0.25]}},
    ]
    images = [x | {"filepath": f"a\\{n}"} for n, x in enumerate(images)]
    found = read_detections(save("p.json", {"predictions": images}))
    assert [row[1:] for row in boxes(found)] == [
        ["a/0", "red fox", 0.75],
        ["a/2", "animal", 0.5],
        ["a/4", "red fox", 0.25],
        ["a/5", "red fox", 0.625],
    ]
    assert list(sizes(found)) == ["a/0", "a/1", "a/2", "a/4", "a/5"]
    with pytest.raises(ValueError, match="record 1, field 'prediction_score'"):
        read_detections(save("p.json", {"predictions": [images[0] | {"prediction_score": 7}]}))


@pytest.mark.parametrize(
    "content",
    [
        CSV + "6.0,9.0,Strix varia,Owl,0.5,/x/y/a.wav\n",
        KALEIDOSCOPE
        + "scientific_name,common_name,confidence\n/x,y,a.wav,6.0,3.0,Strix varia,Owl,0.5",
        KALEIDOSCOPE + "TOP1MATCH,TOP1DIST\n/x/,y,a.wav,6.0,3.0,Strix varia,0.5",
    ],
)
def test_birdnets_tables_name_the_whole_path(save, content):
    found = read_detections(save("t.csv", content), frames_per_scene=20)
    assert boxes(found) == [["/x/y/a.wav", "6", "Strix varia", 0.5]]


def test_tables_that_name_no_recording_go_by_their_paths(save):
    save("out/north/dawn.BirdNET.results.txt", "6.0\t9.0\tStrix varia, Barred Owl\t0.5\n")
    quiet = save("out/south/dawn.BirdNET.results.txt", "")
    found = read_detections(quiet.parents[1], frames_per_scene=20)
    assert boxes(found) == [["north/dawn", "6", "Strix varia", 0.5]]
    assert sizes(found) == {"north/dawn": 20, "south/dawn": 20}


def test_an_output_folder_is_read_once_and_says_what_it_skipped(save):
    save("out/birdnet.analyze-params.csv", "Parameter,Value\nSegment length,3.0\n")
    save("out/BirdNET_SelectionTable.txt", RAVEN + "1\t6\t9\tOwl\t0.5\ta.wav\n")
    folder = save("out/BirdNET_CombinedTable.csv", CSV + "6,9,Strix varia,Owl,0.5,a.wav\n").parent
    found = read_detections(folder, frames_per_scene=20)
    assert boxes(found) == [["a.wav", "6", "Strix varia", 0.5]]
    for name in ("analyze-params.csv", "SelectionTable.txt"):
        assert name in " ".join(found.notes["warnings"])


@given(st.sets(st.integers(0, 19), min_size=1), st.integers(2, 5))
def test_merged_windows_count_one_by_one(tmp_path_factory, windows, most):
    runs = []
    for window in sorted(windows):
        if runs and runs[-1][1] == window and window - runs[-1][0] < most:
            runs[-1][1] += 1
        else:
            runs.append([window, window + 1])
    path = tmp_path_factory.getbasetemp() / "merged.csv"
    path.write_text(CSV + "".join(f"{3 * a},{3 * b},Strix,Owl,0.5,a.wav\n" for a, b in runs))
    found = read_detections(path, frames_per_scene=20)
    assert found.boxes["frame"].tolist() == [str(3 * window) for window in sorted(windows)]


def test_merged_windows_that_overlap(save):
    rows = "0,3,Strix,Owl,0.5,a\n4.5,10.5,Strix,Owl,0.5,a\n12,14.2,Strix,Owl,0.5,a\n"
    found = read_detections(save("a.csv", CSV + rows), frames_per_scene=20)
    assert found.boxes["frame"].tolist() == ["0", "4.5", "6", "7.5", "12"]


def test_times_that_run_on_invent_no_windows(save):
    rows = [(0, "a"), (27, "a"), (600, "b"), (627, "b")]
    content = RAVEN + "".join(f"1\t{x}\t{x + 3}\tOwl\t0.5\t{name}\n" for x, name in rows)
    with pytest.raises(ValueError, match="times run on"):
        read_detections(save("t.txt", content), scenes=10)
    assert sizes(read_detections(save("t.txt", content), frames_per_scene=10)) == {"a": 10, "b": 10}


def test_birdnet_pi(save):
    content = "Date;Time;Sci_Name;Com_Name;Confidence\n2025-05-01;05:00:04;Parus major;Tit;0.8\n"
    found = read_detections(save("BirdDB.txt", content), frames_per_scene=20)
    assert boxes(found) == [["2025-05-01", "18003", "Parus major", 0.8]]
    with pytest.raises(ValueError, match="row 2, column 'Time'"):
        read_detections(save("BirdDB.txt", content.replace("05:00:04", "5h")), scenes=20)


def test_motchallenge(save):
    lines = "".join(f"{n},-1,10,20,30,60,0.5,-1,-1,-1\n" for n in (10, 11, 11, 14))
    path = save("walk/det/det.txt", lines)
    found = read_detections(path, scenes=10)
    assert boxes(found)[:2] == [["0", "10", "object", 0.5], ["1", "11", "object", 0.5]]
    assert sizes(found) == {"0": 10, "1": 4}
    save("walk/seqinfo.ini", "[Sequence]\nseqLength=25\n")
    save("walk/gt/gt.txt", "1,1,10,20,30,60,1,1,1\n")
    assert sizes(read_detections(path.parents[1], scenes=10)) == {"0": 10, "1": 10, "2": 5}
    assert sizes(read_detections(path)) == {"walk": 25}
    with pytest.raises(ValueError, match="ground truth"):
        read_detections(path.parents[1] / "gt/gt.txt", scenes=10)
    with pytest.raises(ValueError, match=r"row 5, column 'confidence'"):
        read_detections(save("bad.txt", lines + "15,-1,1,1,1,1,high,-1,-1,-1\n"), scenes=10)


@pytest.mark.parametrize(
    "line",
    [
        "1\t-1\t1\t1\t1\t1\t0.5\r",
        "Title;;\n\n1;-1;1,5;1;1;1;0,5;\n",
        '"1","-1","1","1","1","1","5E-1"',
    ],
)
def test_mot_as_spreadsheets_save_it(save, line):
    assert boxes(read_detections(save("det.txt", line), scenes=1)) == [["0", "1", "object", 0.5]]


def test_mot_scores_that_are_no_probabilities_keep_their_order(save):
    lines = "".join(f"1,-1,1,1,1,1,{score}\n" for score in (120, -0.4, 3))
    assert read_detections(save("det.txt", lines), scenes=1).boxes["score"].tolist() == [
        0.75,
        0.25,
        0.5,
    ]


def test_label_studios_json_cells():
    cat = {"x": 1, "rectanglelabels": ["cat"]}
    cells = [json.dumps(x) for x in ([cat, cat | {"x": 2}], {"choices": ["dog"]}, [])]
    table = pd.DataFrame({"task": 1, "annotator": [1, 2, 3], "label": cells})
    assert read_detections(table, one_per_scene=True).boxes["category"].tolist() == ["cat", "dog"]
    with pytest.raises(ValueError, match="row 0, column 'label': expected a class"):
        read_detections(table.assign(label='[{"rating": 3}]'), one_per_scene=True)


def test_a_bird_that_never_pauses_has_merged_windows_too(save):
    rows = "".join(f"{x},{x + 9},Strix varia,Owl,0.5,a.wav\n" for x in range(0, 180, 9))
    assert len(read_detections(save("a.csv", CSV + rows), frames_per_scene=60).boxes) == 60


def test_motchallenge_between_spaces(save):
    found = read_detections(save("v.txt", "2 -1 10 20 30 60 0.5 -1 -1 -1\n"), frames_per_scene=3)
    assert boxes(found) == [["v", "2", "object", 0.5]]


def test_an_empty_label_file_among_those_that_a_shell_lists(save):
    paths = [save("a.txt", "0 .5 .5 .1 .1\n"), save("b.txt", "")]
    assert sizes(read_detections(paths, frames_per_scene=1)) == {"a": 1, "b": 1}


def test_linked_folders_are_read_once(save, tmp_path):
    folder = save("labels/a/x.txt", "0 .5 .5 .1 .1\n").parents[1]
    (folder / "b").symlink_to(save("elsewhere/y.txt", "0 .5 .5 .1 .1\n").parent)
    (folder / "again").symlink_to(folder / "a")
    (folder / "up").symlink_to(tmp_path)
    assert list(sizes(read_detections(folder, frames_per_scene=1))) == ["a/x", "b/y"]
