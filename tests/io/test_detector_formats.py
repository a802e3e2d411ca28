"""Each detector's own format, whole and damaged."""

import copy
import json
import traceback

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metajax.io.detectors import read_detections, read_truth

COCO = [
    {"image_id": 7, "category_id": 3, "bbox": [0, 0, 1, 1], "score": 0.5},
    {"image_id": 9, "category_id": 1, "bbox": [0, 0, 1, 1], "score": 1},
]
ANNOTATIONS = {
    "images": [
        {"id": 7, "file_name": "a_1.jpg"},
        {"id": 8, "file_name": "a_2.jpg"},
        {"id": 9, "file_name": "b_1.jpg"},
    ],
    "annotations": [],
    "categories": [{"id": 1, "name": "cat"}, {"id": 3, "name": "dog"}, {"id": 4, "name": "fox"}],
}
MEGA = {
    "info": {"format_version": "1.6"},
    "detection_categories": {"1": "animal", "2": "person"},
    "classification_categories": {"1": "elk", "2": "wolf"},
    "images": [
        {
            "file": "cam\\1.jpg",
            "detections": [
                {"category": "1", "conf": 0.5, "classifications": [["2", 0.5], ["1", 0.1]]},
                {"category": "1", "conf": 0.125},
                {"category": "0", "conf": 0.9},
            ],
        },
        {"file": "cam/2.jpg", "failure": "Failure image access", "detections": None},
        {"file": "cam/3.jpg", "failure": None, "detections": []},
        {"file": "cam/4.jpg", "detections": []},
        {
            "file": "cam/v.mp4",
            "frames_processed": [0, 20, 40],
            "detections": [{"category": "2", "conf": 1, "frame_number": n} for n in (0, 40)],
        },
    ],
}
BIRDS = "Start (s),End (s),Scientific name,Common name,Confidence,File\n"
OWL = "6.0,9.0,Strix varia,Barred Owl,0.5,C:\\x\\{}.WAV\n"
RAVEN = (
    "Selection\tView\tBegin Time (s)\tEnd Time (s)\tCommon Name\tSpecies Code\tConfidence\t"
    "Begin Path\tFile Offset (s)\n"
    "1\tSpectrogram 1\t0\t3\tnocall\tnocall\t1.0\tquiet.wav\t0\n"
    "2\tSpectrogram 1\t66.0\t69.0\tBarred Owl\tbrdowl\t0.5\towl.wav\t6.0\n"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def boxes(found):
    return found.boxes[["scene", "frame", "category", "score"]].to_numpy().tolist()


def sizes(found):
    return dict(zip(found.views["scene"], found.views["frames"], strict=True))


def test_coco_with_its_annotation_file(tmp_path):
    results, listed = save(tmp_path / "r.json", COCO), save(tmp_path / "a.json", ANNOTATIONS)
    found = read_detections(results, frames=listed, classes=listed, scenes="(.*)_")
    assert boxes(found) == [["a", "a_1.jpg", "dog", 0.5], ["b", "b_1.jpg", "cat", 1]]
    assert sizes(found) == {"a": 2, "b": 1}
    assert list(found.boxes["category"].cat.categories) == ["cat", "dog", "fox"]
    with pytest.raises(ValueError, match="does not say how many frames"):
        read_detections(results, scenes=2)  # ids are no frame numbers


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(COCO)[:-30], "line 1, column .* cut short"),
        (json.dumps(COCO)[:-1], "cut short"),
        ("[" * 100_000 + "]" * 100_000, "nested too deeply|record 1"),
        (" \n", "is empty"),
        (ANNOTATIONS, "annotation file, not results"),
        ([COCO[0], 3], "record 2: expected `object`"),
        ([COCO[0], COCO[1] | {"score": 1.5}], "record 2, field 'score': expected a probability"),
        ([COCO[0] | {"image_id": [1]}], "record 1, field 'image_id'"),
        ([COCO[0] | {"image_id": "\ud800"}], "line 1, column .* malformed"),
        (
            MEGA | {"classification_categories": {"1": "\ud800", "2": "elk"}},
            "line 1, column .* malformed",
        ),
        ([{"image_id": 1}], "record 1: .* field `category_id`"),
        ([{"name": "cat", "box": {}}], "to_json"),
        (MEGA | {"images": [{"file": "a.jpg"}]}, "record 1, field 'detections'"),
        (MEGA | {"images": MEGA["images"][1:2]}, "only files that failed"),
        (MEGA | {"classification_categories": {"1": "elk"}}, "record 1: .* lacks the class id '2'"),
        (MEGA | {"detection_categories": {"7": "elk"}}, "lacks the class id '0'"),
    ],
)
def test_bad_json(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read_detections(save(tmp_path / "r.json", content), frames_per_scene=1)


def test_the_base_of_ultralytics_ids_is_never_guessed(tmp_path):
    def names(records, listed):
        classes = save(tmp_path / "data.yaml", f"path: x\nnames: {listed}\n")
        found = read_detections(save(tmp_path / "r", records), frames_per_scene=1, classes=classes)
        return found.boxes["category"].tolist()

    assert names([COCO[0] | {"category_id": 0}, COCO[1]], "{0: no, 1: b}") == ["no", "b"]
    assert names(COCO, "[a, b, c]") == ["c", "a"]
    assert names([x | {"file_name": "x.jpg"} for x in COCO], "[a, b, c, d]") == ["c", "a"]
    with pytest.raises(ValueError, match="from 0 or from 1"):
        names(COCO, "[a, b, c, d]")
    with pytest.raises(ValueError, match=r"record 1: unknown class id .*'3'"):
        names(COCO, "[a, b]")


def test_megadetector(tmp_path):
    path = save(tmp_path / "m.json", MEGA)
    found = read_detections(path)
    assert boxes(found) == [
        ["cam/1.jpg", "cam/1.jpg", "wolf", 0.25],
        ["cam/1.jpg", "cam/1.jpg", "animal", 0.125],
        ["cam/v.mp4", "0", "person", 1],
        ["cam/v.mp4", "40", "person", 1],
    ]
    assert sizes(found) == {"cam/1.jpg": 1, "cam/3.jpg": 1, "cam/4.jpg": 1, "cam/v.mp4": 3}
    assert found.notes["files"][0]["failed_files"] == ["cam/2.jpg"]
    assert "elk" in found.boxes["category"].cat.categories
    # The failed file keeps its place in the burst, and is no frame.
    assert sizes(read_detections(path, scenes=3)) == {"cam#0": 2, "cam#1": 1, "cam/v.mp4#0": 3}
    assert sizes(read_detections(path, scenes="^[^/]*")) == {"cam": 6}
    images = save(tmp_path / "m.json", MEGA | {"images": MEGA["images"][:4]})
    bursts = save(tmp_path / "f.csv", "seq_id,file\nx,1.jpg\nx,2.jpg\nx,3.jpg\ny,5.jpg\n")
    assert sizes(read_detections(images, frames=bursts)) == {"x": 2}


def test_representative_frames_give_no_rates(tmp_path):
    video = MEGA["images"][4] | {"detections": MEGA["images"][4]["detections"][:1]}
    videos = [video | {"file": f"{n}.mp4"} for n in range(5)]
    path = save(tmp_path / "m.json", MEGA | {"images": videos})
    with pytest.raises(ValueError, match="representative frame"):
        read_detections(path)
    assert list(sizes(read_detections(path, frames_per_scene=1)).values()) == [1] * 5


def test_names_that_end_alike_are_not_merged(tmp_path):
    images = [MEGA["images"][0] | {"file": f"{camera}/1.jpg"} for camera in "ab"]
    path = save(tmp_path / "m.json", MEGA | {"images": images})
    with pytest.raises(ValueError, match=r"record 2: 'b/1.jpg' and another name"):
        read_detections(path, frames=["1.jpg"])
    with pytest.raises(ValueError, match=r"record 2: .* does not list"):
        read_detections(path, frames=["a/1.jpg"])


@pytest.mark.parametrize(
    ("tail", "score"), [("", "nan"), (" 0.5", "0.5"), (" 12", "nan"), (" 0.5 12", "0.5")]
)
def test_label_folders(tmp_path, tail, score):
    label = save(tmp_path / "run/labels/007.rf (1).txt", f"1 0.5 0.5 0.1 0.1{tail}\n")
    for name in ("007.rf (1).jpg", "008.JPG", "._008.JPG", "notes.txt"):
        save(tmp_path / "images" / name, "")
    for source in (tmp_path / "run", [label]):
        found = read_detections(source, frames=tmp_path / "images", classes=["cat", "dog"])
        assert sizes(found) == {"007.rf (1).jpg": 1, "008.JPG": 1}
        assert list(map(str, boxes(found)[0][2:])) == ["dog", score]


def test_a_videos_labels_count_from_one(tmp_path):
    for number in (10, 11, 31):
        save(tmp_path / f"my_walk_{number}.txt", "0 0.5 0.5 0.1 0.1 0.5\n")
    found = read_detections(tmp_path, scenes=10)
    assert found.boxes["scene"].tolist() == ["my_walk#0", "my_walk#1", "my_walk#3"]
    assert len(found.views) == 4


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 0.5 0.5", "expected a class id, four numbers"),
        ("0 0.5 0.5 0.1 0.1 7.5", "expected a probability"),
        ("0" + " 0.5" * 8, "a segment"),
        ("5 0.5 0.5 0.1 0.1 0.5", "unknown class id .*'5'"),
    ],
)
def test_bad_labels(tmp_path, line, message):
    save(tmp_path / "a.txt", f"0 0.5 0.5 0.1 0.1 0.5\n{line}\n")
    with pytest.raises(ValueError, match=f"a.txt, line 2: {message}"):
        read_detections(tmp_path, frames_per_scene=1, classes=["cat"])


def test_birdnet_tables_of_many_recordings_are_one_detector(tmp_path):
    tables = [
        save(tmp_path / f"v1/{name}.BirdNET.results.csv", BIRDS + rows)
        for name, rows in {"a": OWL.format("a"), "b": OWL.format("b"), "quiet": ""}.items()
    ]
    save(tmp_path / "v1/BirdNET_CombinedTable.csv", BIRDS + OWL.format("a") + OWL.format("b"))
    for source in (tables, tmp_path / "v1"):
        found = read_detections(source, frames_per_scene=20)
        assert sizes(found) == {"C:/x/a.WAV": 20, "C:/x/b.WAV": 20, "quiet": 20}
        assert boxes(found)[0] == ["C:/x/a.WAV", "6", "Strix varia", 0.5]
    truth = read_truth(save(tmp_path / "t.csv", "recording,species\nb,Strix varia\n"), found)
    assert truth["scene"].tolist() == ["C:/x/b.WAV"]
    frames = save(tmp_path / "f.csv", "scene,frame\na,4.5\na,6.0\nb,6.0\n")
    assert sizes(read_detections(tables, frames=frames)) == {"a": 2, "b": 1}
    save(tmp_path / "v2/a.BirdNET.results.csv", BIRDS + OWL.format("a"))
    two = read_detections([tmp_path / "v1", tmp_path / "v2"], frames_per_scene=20)
    assert two.boxes["detector"].tolist() == ["v1", "v1", "v2"]


def test_raven_tables(tmp_path):
    raven = save(tmp_path / "all.txt", RAVEN)
    found = read_detections(raven, scenes=2)
    assert boxes(found) == [["owl.wav#1", "6", "Barred Owl", 0.5]]
    assert sizes(found) == {"owl.wav#0": 2, "owl.wav#1": 1, "quiet.wav#0": 1}
    with pytest.raises(ValueError, match="name species differently"):
        read_detections([raven, save(tmp_path / "a.csv", BIRDS + OWL.format("a"))], scenes=2)
    with pytest.raises(ValueError, match="not numbered in even steps"):
        read_detections(save(raven, RAVEN.replace("\t6.0", "\t4.5")), scenes=2)


def test_an_infinite_frame_number_is_refused(tmp_path):
    with pytest.raises(ValueError, match="cannot place the frame '1e999'"):
        read_detections(save(tmp_path / "a.csv", "frame,category\n1e999,cat\n"), scenes=2)


def read_or_refuse(source, **options):
    """Either a consistent result, or an error that this package worded."""
    try:
        found = read_detections(source, **options)
    except ValueError as error:
        origin = traceback.extract_tb(error.__traceback__)[-1]
        if "metajax" not in origin.filename or not origin.line.startswith("raise"):
            raise
        return
    json.dumps(found.notes, allow_nan=False)
    assert found.boxes.drop(columns="score").notna().all(axis=None)
    assert found.boxes["score"].dropna().between(0, 1).all()
    assert set(found.views["scene"]) == set(found.boxes["scene"].cat.categories)
    frames = found.views.set_index(["scene", "detector"])["frames"]
    detected = found.boxes.groupby(["scene", "detector"], observed=True)["frame_id"].nunique()
    assert all(frames[view] >= count for view, count in detected.items())


OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "frames_per_scene": st.sampled_from([1, 3]),
        "scenes": st.sampled_from([3, "^."]),
        "one_per_scene": st.booleans(),
    },
)
VALUES = st.sampled_from(
    [None, True, -1, 0, 0.5, 10**400, float("nan"), 1e999, "", "1", "\ud800", [], [[]], {}, [{}]]
)


def damaged(data, value):
    """One value, at any depth, is replaced or removed."""
    if not isinstance(value, list | dict) or not value or data.draw(st.integers(0, 9)) == 5:
        return data.draw(VALUES)
    value = copy.copy(value)
    key = data.draw(st.sampled_from(list(value if isinstance(value, dict) else range(len(value)))))
    if data.draw(st.integers(0, 9)) == 5:
        del value[key]
    else:
        value[key] = damaged(data, value[key])
    return value


@settings(max_examples=150)
@given(st.sampled_from([COCO, MEGA, MEGA["images"], ANNOTATIONS]), OPTIONS, st.data())
def test_damaged_json(folder, document, options, data):
    path = save(folder / "a.json", json.dumps(damaged(data, document)))
    if document is ANNOTATIONS:
        role = data.draw(st.sampled_from(["frames", "classes"]))
        options = {"frames": save(folder / "good.json", document), role: path}
        path = save(folder / "results.json", COCO)
    read_or_refuse(path, **options)


TEXTS = [
    ("sources", "scene,frame,category,score,detector\na,0,cat,0.5,x\nb,1,dog,1,y\n"),
    ("sources", "item,worker,label\n1,a,x\n1,b,y\n"),
    ("sources", BIRDS + OWL.format("a")),
    ("sources", RAVEN),
    ("sources", "0 0.5 0.5 0.1 0.1 0.5\n1 0.5 0.5 0.1 0.1 0.25\n"),
    ("frames", "scene,frame,detector\na,7,x\na,9,x\n"),
    ("frames", "7.jpg\n9.jpg\n"),
    ("classes", "id,category\n1,cat\n3,dog\n"),
]
PIECES = st.sampled_from([*'",;\t \n\r\0-.é', "", "1e999", "nan", "9" * 30, "\ufeff"])


@settings(max_examples=150)
@given(st.sampled_from(TEXTS), OPTIONS, st.data())
def test_damaged_text(folder, sample, options, data):
    role, text = sample
    for _ in range(data.draw(st.integers(1, 3))):
        start, cut = data.draw(st.integers(0, len(text))), data.draw(st.sampled_from([0, 1, 3, 99]))
        text = text[: len(text) - start] + data.draw(PIECES) + text[len(text) - start + cut :]
    path = save(folder / "a.txt", text)
    if role != "sources":
        options = {role: path} | ({"frames_per_scene": 1} if role == "classes" else {})
        path = save(folder / "results.json", COCO)
    read_or_refuse(path, **options)
