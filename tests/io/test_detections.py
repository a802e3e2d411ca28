"""Plain tables: detectors, frames, scenes, classes, selection and truth."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metajax.io.detectors import read_detections, read_truth

BOXES = "scene,frame,category,score,x\ns10,0,NA,0.9,1\ns2,1,None,0.5,2\ns2,1,None,0.25,3\n"
FRAMES = "scene,frame,site\ns2,0,a\ns2,1,a\ns2,2,a\ns10,0,b\ns3,0,a\n"


def views(found):
    return {(scene, detector): n for scene, detector, n in found.views.itertuples(index=False)}


def sizes(found):
    return dict(zip(found.views["scene"], found.views["frames"], strict=True))


def categories(found, column="category"):
    return list(found.boxes[column].cat.categories)


def test_a_table_and_its_frames(save):
    found = read_detections(save("a.csv", BOXES), frames=save("f.csv", FRAMES))
    assert found.boxes.drop(columns="frame_id").to_numpy().tolist() == [
        ["s10", "0", "detector", "NA", 0.9, 2],
        ["s2", "1", "detector", "None", 0.5, 3],
        ["s2", "1", "detector", "None", 0.25, 4],
    ]
    assert found.boxes["frame_id"].duplicated().tolist() == [False, False, True]
    assert sizes(found) == {"s2": 3, "s3": 1, "s10": 1}
    assert categories(found, "scene") == ["s2", "s3", "s10"]
    assert found.views["scene"].dtype == found.boxes["scene"].dtype
    assert not found.named_detectors
    assert json.loads(json.dumps(found.notes))["files"][0]["ignored_columns"] == ["x"]


@pytest.mark.parametrize("content", ["scene,frame,category,score\n", "[]"])
def test_nothing_detected(save, content):
    found = read_detections(save("a.txt", content), frames=save("f.csv", FRAMES), classes=["cat"])
    assert (len(found.boxes), categories(found)) == (0, ["cat"])
    assert sizes(found) == {"s2": 3, "s3": 1, "s10": 1}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (BOXES, {}, "--frames FILE.*--frames-per-scene N"),
        (BOXES + "s2,7,cat,0.5,1", {"frames": FRAMES}, "row 5: .* frame '7' of scene 's2'"),
        (BOXES + "s9,0,cat,0.5,1", {"frames": FRAMES}, "row 5: .* scene 's9'"),
        (BOXES + "s2,0,cat,0.5,1", {"frames_per_scene": 1}, "'s2' has 2 distinct frames"),
        (BOXES.replace("0.25", "25"), {"frames": FRAMES}, "row 4, column 'score'.* probability"),
        (BOXES.replace("0.25", "-0.1"), {"frames": FRAMES}, "row 4, column 'score'"),
        (BOXES.replace("0.25", ""), {"frames": FRAMES}, "row 4: expected a score"),
        (BOXES.replace("NA", ""), {"frames": FRAMES}, "row 2, column 'category'"),
        (BOXES, {"frames": FRAMES, "classes": ["NA"]}, "row 3: unknown class id or name 'None'"),
        (BOXES, {"frames": FRAMES, "frames_per_scene": 3}, "not both"),
        (BOXES, {"frames_per_scene": 0}, "whole number from 1"),
        (BOXES, {"frames": "frame\n0\n1\n"}, "f.csv has no column 'scene'"),
        (BOXES, {"frames": "room,frame\na,0\nb,0\n"}, "row 3, .* each frame once"),
        (BOXES.replace("scene", "room"), {"frames_per_scene": 9}, "--column scene=NAME"),
        (BOXES.replace("frame", "t"), {"one_per_scene": True}, "--column frame=NAME"),
        (BOXES, {"frames": FRAMES, "scenes": "("}, "regular expression"),
        (BOXES, {"frames": FRAMES, "scenes": "^x"}, "finds no scene in 's2'"),
        (BOXES, {"frames": FRAMES, "where": {"day": 1}}, "no column 'day'"),
        (BOXES, {"frames": FRAMES, "where": {"scene": "s7"}}, "no rows where scene is 's7'"),
        (BOXES, {"frames": FRAMES, "where": {"x": 1}}, "picks whole scenes"),
        ("", {"frames": FRAMES}, "is empty"),
    ],
)
def test_refusals(save, content, options, message):
    if "frames" in options:
        options = options | {"frames": save("f.csv", options["frames"])}
    with pytest.raises(ValueError, match=message):
        read_detections(save("a.csv", content), **options)


def test_files_over_the_same_scenes_are_detectors(save):
    frames, bare = save("f.csv", FRAMES), "scene,frame,category\ns2,1,cat\n"
    found = read_detections([save("b.csv", BOXES), save("a.csv", bare)], frames=frames)
    assert found.boxes["detector"].tolist() == ["b", "b", "b", "a"]
    assert found.boxes["score"].isna().tolist() == [False, False, False, True]
    assert found.boxes["frame_id"].nunique() == 3
    assert (len(found.views), found.named_detectors) == (6, True)
    same = [save("x/p.csv", BOXES), save("y/p.csv", BOXES)]
    assert categories(read_detections(same, frames=frames), "detector") == ["x/p", "y/p"]
    given = read_detections({"new": same[0], "old": same[1]}, frames=frames)
    assert categories(given, "detector") == ["new", "old"]


def test_parts_of_one_output_and_detectors_are_not_confused(save):
    frames, header = save("f.csv", FRAMES), "scene,frame,category\n"
    parts = [save("days/1.csv", header + "s2,0,cat"), save("days/2.csv", header + "s3,0,cat")]
    assert categories(read_detections(parts[0].parent, frames=frames), "detector") == ["detector"]
    with pytest.raises(ValueError, match="share no scene"):
        read_detections(parts, frames=frames)
    save("days/3.csv", header + "s2,0,dog")
    with pytest.raises(ValueError, match=r"3.csv, row 2: this frame is also in .*1.csv, row 2"):
        read_detections(parts[0].parent, frames=frames)


def test_each_detector_saw_only_its_listed_frames(save):
    frames = save("f.csv", "scene,frame,detector\n1,0,a\n1,1,a\n2,0,a\n2,0,b\n3,0,quiet\n")
    boxes = "scene,frame,detector,category\n1,0,a,cat\n2,0,b,cat\n"
    found = read_detections(save("all.csv", boxes), frames=frames)
    assert views(found) == {("1", "a"): 2, ("2", "a"): 1, ("2", "b"): 1, ("3", "quiet"): 1}
    only = read_detections(save("all.csv", boxes), frames=frames, where={"detector": "b"})
    assert (views(only), categories(only, "scene")) == ({("2", "b"): 1}, ["2"])
    alone = read_detections(save("b.csv", "scene,frame,category\n2,0,cat\n"), frames=frames)
    assert views(alone) == {("2", "b"): 1}
    with pytest.raises(ValueError, match=r"row 4: .* does not list for 'b'"):
        read_detections(save("all.csv", boxes + "1,0,b,cat\n"), frames=frames)


def test_a_crowd_saw_only_what_it_answered():
    answers = pd.DataFrame(
        {"task": [1, 1, 2, 1, 2], "worker": list("abaab"), "label": ["x", "y", "x", "x", None]}
    )
    found = read_detections(answers, one_per_scene=True)
    assert views(found) == {("1", "a"): 2, ("1", "b"): 1, ("2", "a"): 1}
    assert found.boxes["frame_id"].is_unique


def test_supervisions_csv(save):
    header = "x_min,y_min,x_max,y_max,class_id,confidence,tracker_id,frame_index\n"
    path = save("walk.csv", header + "1,1,2,2,1,0.5,,3\n1,1,2,2,0,0.5,,17\n")
    assert sizes(read_detections(path, frames_per_scene=20)) == {"walk": 20}
    found = read_detections(path, scenes="5", classes=save("c.txt", "cat\ndog\nfox\n"))
    assert sizes(found) == {"0": 5, "1": 5, "2": 5, "3": 3}
    assert found.boxes[["scene", "category"]].to_numpy().tolist() == [["0", "dog"], ["3", "cat"]]
    assert categories(found) == ["cat", "dog", "fox"]


def test_windows_and_patterns_over_listed_frames(save):
    boxes = save("a.csv", "image,label\nb/10.jpg,cat\n")
    images = ["b/10.jpg", "b/2.jpg", "b/1.jpg", "a/1.jpg"]
    found = read_detections(boxes, frames=images, scenes=2)
    assert (sizes(found), *found.boxes["scene"]) == ({"a#0": 1, "b#0": 2, "b#1": 1}, "b#1")
    assert sizes(read_detections(boxes, frames=images, scenes="(.)/")) == {"a": 1, "b": 3}


def test_merged_scenes_keep_their_frames_apart(save):
    boxes = save("a.csv", "scene,frame,category\nday1a,0,cat\nday1b,0,cat\n")
    found = read_detections(boxes, scenes=r"day\d", frames_per_scene=4)
    assert found.boxes["frame"].tolist() == ["day1a#0", "day1b#0"]


def test_where(save):
    path, frames = save("a.csv", BOXES), save("f.csv", FRAMES)
    site = read_detections(path, frames=frames, where={"site": "a"})
    assert (sizes(site), len(site.boxes)) == ({"s2": 3, "s3": 1}, 2)
    for where in ({"x": 3}, {"category": "NA"}):  # other boxes go, and their frames stay
        found = read_detections(path, frames=frames, where=where)
        assert (len(sizes(found)), len(found.boxes)) == (3, 1)


def test_truth(save):
    classes = {1: "NA", 2: "None"}
    found = read_detections(save("a.csv", BOXES), frames=save("f.csv", FRAMES), classes=classes)
    truth = read_truth(save("t.csv", "item,label\ns2,2\ns2,none\ns3,\ns10,yak\ns99,NA\n"), found)
    assert truth.to_numpy().tolist() == [["s2", "None"], ["s3", ""], ["s10", "yak"], ["s99", "NA"]]
    with pytest.raises(ValueError, match=r"no scene of .* it has 'q', and they have 's2'"):
        read_truth(save("t.csv", "scene,category\nq,cat\n"), found)


def test_own_names_of_columns_need_not_be_in_every_file(save):
    boxes, columns = BOXES.replace("scene", "room"), {"scene": "room"}
    for frames in (FRAMES, FRAMES.replace("scene", "room")):
        found = read_detections(save("a.csv", boxes), frames=save("f.csv", frames), columns=columns)
        assert len(sizes(found)) == 3


def test_spellings_of_a_category_are_pointed_out(save):
    found = read_detections(save("a.csv", "item,label\n1,Cat\n2,cat\n"), one_per_scene=True)
    assert found.notes["warnings"] == ["'Cat' and 'cat' are different categories"]


@given(st.lists(st.tuples(*[st.integers(0, 11)] * 3), min_size=1, max_size=30), st.data())
def test_frames_are_counted_as_pandas_counts_them(seen, data):
    frames = pd.DataFrame(seen, columns=["scene", "frame", "detector"])
    rows = data.draw(st.lists(st.integers(0, len(frames) - 1), max_size=30))
    boxes = frames.iloc[rows].assign(category="cat")
    found = read_detections(boxes, frames=frames)
    expected = frames.groupby(["scene", "detector"])["frame"].nunique().reset_index()
    np.testing.assert_array_equal(found.views.astype(int), expected)
    np.testing.assert_array_equal(found.boxes[list(frames)].astype(int), boxes[list(frames)])
    assert found.boxes["frame_id"].duplicated().tolist() == boxes.duplicated().tolist()


def test_published_samples(data):
    folder = data / "detectors"
    traps, formats = folder / "camera_traps", folder / "formats"
    table = read_detections(traps / "detections.csv", frames=traps / "frames.csv")
    native = read_detections(
        formats / "ultralytics_val_predictions.json",
        frames=traps / "images.csv",
        classes=traps / "classes.csv",
    )
    assert sizes(native) == sizes(table)
    columns = ["scene", "category", "score"]
    ours, theirs = (x.boxes[columns].head(390).to_numpy().tolist() for x in (native, table))
    assert sorted(ours) == sorted(theirs)
    mega = read_detections(formats / "megadetector.json")
    assert (len(mega.boxes), len(mega.views), mega.boxes["scene"].nunique()) == (79, 31, 24)
    for name, options, count in [
        ("coco_results.json", {"frames_per_scene": 1}, 734),
        ("birdnet_results.csv", {"scenes": 20}, 73),
        ("supervision_csvsink.csv", {"frames_per_scene": 20}, 14),
        ("ultralytics_labels", {"frames_per_scene": 1}, 10),
    ]:
        assert len(read_detections(formats / name, **options).boxes) == count


def written(folder, content, name="file.csv"):
    (folder / name).write_text(content)
    return folder / name


@pytest.mark.parametrize("title", ["Species", "Detections by species for each frame", "Frame list"])
def test_a_title_that_names_columns_is_no_header(tmp_path, title):
    boxes = written(tmp_path, f"{title}\nscene,frame,category\na,1,cat\n")
    frames = written(tmp_path, f"{title}\nscene,frame\na,1\na,2\n", "frames.csv")
    found = read_detections(boxes, frames=frames)
    assert (len(found.boxes), found.views["frames"].tolist()) == (1, [2])


@pytest.mark.parametrize(
    "content",
    [
        "Class ID\tName\n0\tcat\n1\tID card",
        "name\tid\ncat\t0\nID card\t1",
        "index,name\n0,cat\n1,ID card",
        "cat\nID card",
        '["cat", "ID card"]',
    ],
)
def test_names_of_classes_as_a_table_or_a_list(tmp_path, content):
    boxes = pd.DataFrame({"scene": 0, "frame": 0, "class_id": [0, 1]})
    found = read_detections(boxes, frames_per_scene=1, classes=written(tmp_path, content, "c.txt"))
    assert found.boxes["category"].tolist() == ["cat", "ID card"]


@pytest.mark.parametrize(("name", "first"), [("c.csv", "cat"), ("c.txt", "label")])
def test_only_a_csv_of_names_may_have_a_header(tmp_path, name, first):
    boxes = pd.DataFrame({"scene": [0], "frame": 0, "class_id": 0})
    found = read_detections(
        boxes, frames_per_scene=1, classes=written(tmp_path, "label\ncat", name)
    )
    assert found.boxes["category"][0] == first


def test_videos_that_share_frame_numbers_are_not_merged():
    boxes = pd.DataFrame({"file_name": ["a.mp4", "b.mp4"], "frame": 1, "label": "cat"})
    with pytest.raises(ValueError, match="--column scene=file_name"):
        read_detections(boxes, scenes=30)


def test_choosing_a_category_by_its_columns_name_keeps_every_scene():
    boxes = pd.DataFrame({"scene": list("abc"), "frame": 1, "label": ["cat", "dog", "cat"]})
    found = read_detections(boxes, frames_per_scene=3, where={"label": "cat"})
    assert (len(found.boxes), len(found.views)) == (2, 3)


def test_truth_is_not_lost_to_stripped_zeros_or_absent_rows():
    boxes = pd.DataFrame({"scene": ["007", "100"], "frame": 1, "category": "cat"})
    found = read_detections(boxes, frames_per_scene=3)
    with pytest.raises(ValueError, match=r"'7'.*'007'"):
        read_truth(pd.DataFrame({"scene": [7, 100], "category": "cat"}), found)
    rows = {"scene": ["007", "007", "100"], "category": ["cat", "dog", "cat"], "present": [1, 0, 0]}
    assert read_truth(pd.DataFrame(rows), found)["category"].tolist() == ["cat", ""]
