"""Files that can be read in two ways get the way that their evidence shows, or a question."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metajax.io.detectors import read_detections, read_truth, scored_scenes

SINK = "x_min,y_min,x_max,y_max,class_id,confidence,tracker_id,frame_index"


def sizes(found):
    return dict(zip(found.views["scene"], found.views["frames"], strict=True))


def video(frames, **columns):
    return pd.DataFrame({"frame": list(frames), "category": "cat", "score": 0.9} | columns)


@given(st.integers(0, 99), st.integers(1, 7), st.integers(14, 60), st.integers(1, 40))
def test_something_always_there_gets_no_invented_frames(start, stride, count, window):
    start = start % 2 if start < window else start
    found = read_detections(video(range(start, start + stride * count, stride)), scenes=window)
    assert sizes(found) == found.boxes["scene"].value_counts().to_dict()


def test_a_stride_counts_the_empty_frames_that_were_analysed():
    frames = [*range(0, 30, 5), *range(60, 90, 5)]
    assert sizes(read_detections(video(frames), scenes=30)) == {"0": 6, "1": 6, "2": 6}
    two = pd.concat([video(range(0, 90, 5), scene="a"), video(range(30), scene="b")])
    assert sizes(read_detections(two, scenes=90)) == {"a#0": 18, "b#0": 30}


@pytest.mark.parametrize("frames", [[0, 5, 10, 20, 25], (np.arange(30) * 7.5).astype(int)])
def test_a_doubtful_or_uneven_stride_is_asked_about(frames):
    with pytest.raises(ValueError, match=r"not analysed or .*--frames-per-scene"):
        read_detections(video(frames), scenes=30)
    assert set(sizes(read_detections(video(frames), scenes=30, frames_per_scene=6)).values()) == {6}


def test_detectors_with_different_strides_are_refused():
    both = pd.concat([video(range(90), detector="a"), video(range(0, 90, 5), detector="b")])
    with pytest.raises(ValueError, match="not equally far apart"):
        read_detections(both, scenes=30)


def test_recordings_that_end_together_show_their_length():
    ends = {"a": 19, "b": 19, "c": 19, "d": 16}
    boxes = pd.concat(video([0, 1, 10, end], scene=name) for name, end in ends.items())
    assert set(sizes(read_detections(boxes, scenes=10)).values()) == {10}


def sightings(seed, there):
    frames = np.flatnonzero(there & (np.random.default_rng(seed).random(len(there)) < 0.8))
    return f"{SINK}\n" + "".join(f"1,1,2,2,0,0.9,,{frame}\n" for frame in frames)


def test_two_files_are_two_videos_unless_they_agree(save):
    one, other = np.arange(600) // 100 % 2 == 0, np.arange(600) // 50 % 2 == 0
    a, b = save("x/a.csv", sightings(1, one)), save("x/b.csv", sightings(2, other))
    for source in ([a, b], a.parent):
        found = read_detections(source, scenes=600)
        assert (list(sizes(found)), found.named_detectors) == (["a#0", "b#0"], False)
    save("x/b.csv", sightings(2, one))
    assert read_detections([a, b], scenes=600).views["detector"].tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="this frame is also in"):
        read_detections(a.parent, scenes=600)


@pytest.mark.parametrize("change", ["renamed", "ghosts", "one event"])
def test_agreement_or_its_lack_is_not_enough(change):
    frames = np.arange(600)
    first = video(frames[frames // 100 % 2 == 0])
    second = first.assign(category="15")
    if change == "ghosts":
        first, second = video(frames), pd.concat([video(frames), video(frames, category="vase")])
    elif change == "one event":  # as in any two clips that a motion sensor starts
        first, second = video(range(5, 60)), video(range(8, 55))
    with pytest.raises(ValueError, match="--files-are"):
        read_detections([first, second], scenes=600)


def test_videos_appended_to_one_file_are_refused(save):
    def sink(tracks):
        rows = (f"1,1,2,2,0,0.9,{track},{frame}\n" for track in tracks for frame in range(20))
        return save("v.csv", f"{SINK}\n" + "".join(rows))

    assert sizes(read_detections(sink([1, 2]), scenes=20)) == {"0": 20}  # sorted by track
    with pytest.raises(ValueError, match=r"row 22, .*start again.*--column scene=NAME"):
        read_detections(sink([1, 1]), scenes=20)


def test_stills_that_skip_most_numbers_are_asked_about(save):
    (folder,) = {save(f"IMG_{n:04}.txt", "0 .5 .5 .1 .1\n").parent for n in (1, 2, 5001)}
    with pytest.raises(ValueError, match=r"skips 4,998 numbers.*--frames.*--first-frame 1"):
        read_detections(folder, scenes=3)


def test_a_lone_label_file_is_one_frame_only_if_its_scores_fall(save):
    lines = [f"0 .5 .5 .1 .1 {score}\n" for score in np.linspace(0.9, 0.3, 20)]
    assert len(read_detections(save("a.txt", "".join(lines)), frames_per_scene=1).boxes) == 20
    with pytest.raises(ValueError, match="does not say where each ends"):
        read_detections(save("a.txt", "".join(lines[::-1])), frames_per_scene=1)


def test_something_always_there_does_not_tell_videos_apart(save):
    paths = [save(f"{n}.csv", sightings(n, np.ones(300, bool))) for n in (1, 2)]
    with pytest.raises(ValueError, match=r"--files-are detectors.*--files-are recordings"):
        read_detections(paths, frames_per_scene=300)
    for kind, expected in {"detectors": ["1", "1"], "recordings": ["1", "2"]}.items():
        found = read_detections(paths, frames_per_scene=300, files_are=kind)
        assert found.views["scene"].tolist() == expected


def test_csvsink_with_more_columns_is_one_video_unless_it_shows_several(save):
    rows = "1,1,2,2,0,0.9,,1,a\n1,1,2,2,0,0.9,,3,b\n"
    assert sizes(read_detections(save("v.csv", f"{SINK},zone\n{rows}"), frames_per_scene=9)) == {
        "v": 9
    }
    with pytest.raises(ValueError, match="--column scene=NAME"):
        read_detections(save("v.csv", f"{SINK},zone\n{rows * 2}"), frames_per_scene=9)
    with pytest.raises(ValueError, match="--column scene=camera"):
        read_detections(save("v.csv", f"{SINK},camera\n" + rows.replace(",3,", ",1,")), scenes=9)


@pytest.mark.parametrize(
    "names", [("IMG_5001", "IMG_5090"), ("a_0101", "a_0400"), ("a_901", "a_950")]
)
def test_stills_are_not_taken_for_a_late_start(save, names):
    (folder,) = {save(f"{name}.txt", "0 .5 .5 .1 .1 .9\n").parent for name in names}
    with pytest.raises(ValueError, match=r"stills.*--frames.*--first-frame 1"):
        read_detections(folder, scenes=10)
    first, last = (int(name.partition("_")[2]) for name in names)
    for start in (1, first):
        found = read_detections(folder, scenes=10, first_frame=start)
        assert found.views["frames"].sum() == last - start + 1


@pytest.mark.parametrize(("name", "tail"), [("a", " 7"), ("a", " 0.9 7"), ("image0", " 0.9")])
def test_one_label_file_for_many_frames_is_refused(save, name, tail):
    with pytest.raises(ValueError, match="does not say where each ends"):
        read_detections(save(f"{name}.txt", f"1 .5 .5 .1 .1{tail}\n" * 3), frames_per_scene=1)


def test_an_images_id_is_not_taken_for_its_name(save):
    images = [{"id": n, "file_name": f"{n + 1:03}.jpg"} for n in range(3)]
    listed, box = save("a.json", {"images": images}), {"image_id": 1, "category_id": 0}

    def image(record, **options):
        return read_detections(save("r.json", [record]), frames=listed, **options).boxes["frame"][0]

    assert (
        image(box | {"file_name": "001.jpg"}) == image(box | {"image_id": "001.jpg"}) == "001.jpg"
    )
    assert (image(box, image_ids="ids"), image(box, image_ids="names")) == ("002.jpg", "001.jpg")
    with pytest.raises(ValueError, match=r"'002.jpg' by the ids.*'001.jpg'.*--image-ids"):
        image(box)


def test_class_ids_are_not_shifted_by_an_annotation_file(save):
    names = [{"id": n, "name": name} for n, name in enumerate(["cat", "dog", "fox"])]
    box = {"image_id": 1, "category_id": 1}

    def name(record, categories=names, **options):
        classes = save("a.json", {"categories": categories})
        found = read_detections(
            save("r.json", [record]), frames_per_scene=1, classes=classes, **options
        )
        return found.boxes["category"][0]

    assert name(box | {"file_name": "1.jpg"}) == name(box, first_class_id=1) == "cat"
    assert name(box, first_class_id=0) == "dog"
    assert (
        name(box | {"file_name": "1.jpg"}, [x | {"supercategory": "cat"} for x in names]) == "dog"
    )
    with pytest.raises(ValueError, match="--first-class-id 0 or --first-class-id 1"):
        name(box)


@pytest.mark.parametrize("word", ["NA", "nan", "NULL"])
def test_a_mark_of_no_answer_may_be_a_class(save, word):
    path = save("a.csv", f"task,worker,label\n1,a,cat\n1,b,{word}\n")
    with pytest.raises(ValueError, match=f"row 3, .*--missing {word}.*--label {word}"):
        read_detections(path, one_per_scene=True)
    skipped = read_detections(path, one_per_scene=True, missing=[word])
    assert skipped.views["detector"].tolist() == ["a"]
    assert skipped.notes["left_out"] == {"rows without an answer": 1}
    kept = read_detections(path, one_per_scene=True, labels=[word])
    assert kept.boxes["category"].tolist() == ["cat", word]


def test_annotators_who_differ_in_letter_case(save):
    path = save("a.csv", "task,worker,label\n1,Ann,cat\n2,ANN,dog\n")
    with pytest.raises(ValueError, match=r"'Ann' and 'ANN' .*--ignore-case.*--match-case"):
        read_detections(path, one_per_scene=True)
    for same, expected in {True: ["Ann", "Ann"], False: ["Ann", "ANN"]}.items():
        found = read_detections(path, one_per_scene=True, ignore_case=same)
        assert found.boxes["detector"].tolist() == expected


def test_truth_for_only_some_scenes():
    found = read_detections(video([0] * 20, scene=range(20)), frames_per_scene=1)
    few, most = (read_truth(video([0] * n, scene=range(n)), found) for n in (4, 16))
    assert scored_scenes(most, found, None).all()
    with pytest.raises(ValueError, match=r"16 of the 20 .*--unlisted unknown.*--unlisted empty"):
        scored_scenes(few, found, None)
    assert [scored_scenes(few, found, x).sum() for x in ("unknown", "empty")] == [4, 20]


def test_a_frame_0_shows_that_label_files_count_from_it(save):
    (folder,) = {save(f"v_{n:03}.txt", "0 .5 .5 .1 .1\n").parent for n in range(6)}
    assert sizes(read_detections(folder, scenes=3)) == {"v#0": 3, "v#1": 3}
