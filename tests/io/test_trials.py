"""Trials in several files, and whose they are."""

import pytest

from metajax.io.trials import read_trials


def read(sources, **options):
    table, notes = read_trials(sources, [["confidence"]], ["correct"], **options)
    return list(zip(table.labels("subject"), table.numbers("confidence"), strict=True)), notes


def test_files_are_matched_by_name_and_named_after_their_paths(save):
    paths = [
        save("data/a/t.csv", "rt,confidence\n0.5,1\n"),
        save("data/b/t.csv", "Conf;RT;correct\n2;0,7;1\n"),
        save("data/c.csv", "participant,confidence\nCy,3\n"),
    ]
    expected = [("a/t", 1), ("b/t", 2), ("Cy", 3)]
    assert read(paths) == (expected, [])
    assert read(paths, where={"confidence": 2})[0] == [("b/t", 2)]
    save("data/c.psydat", "x")
    save("data/d.csv", "confidence\n")
    found, notes = read(paths[2].parent)
    assert found == expected
    assert [note.rpartition("/")[2] for note in notes] == ["c.psydat", "d.csv"]
    assert read(paths[2], subject_per_file=True)[0] == [("c", 3)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.csv", "subject,confidence\nb,1\nb,x\n", r"b.csv, row 3, column 'confidence'"),
        ("b.csv", "subject,rt\nb,1\n", r"b.csv has no column 'confidence'"),
        ("b.csv", "subject,confidence\nAnn,1\n", r"b.csv is a copy of .*a.csv"),
        ("a.tsv", "subject\tconfidence\nAnn\t1\n", "two formats"),
        ("b.csv", "subject,confidence\nANN,2\n", "'Ann' and 'ANN' .*--ignore-case.*--match-case"),
    ],
)
def test_refusals(save, name, content, message):
    save("a.csv", "subject,confidence\nAnn,1\n")
    with pytest.raises(ValueError, match=message):
        read(save(name, content).parent)


def test_letter_case_is_the_users_choice(save):
    path = save("a.csv", "subject,confidence\nANN,1\nAnn,2\nAnn,3\n")
    assert [x for x, _ in read(path, ignore_case=True)[0]] == ["Ann"] * 3
    assert [x for x, _ in read(path, ignore_case=False)[0]] == ["ANN", "Ann", "Ann"]


@pytest.mark.parametrize(("title", "values"), [("PID", "xy" * 10), ("who", "x" * 10 + "y" * 10)])
def test_subjects_under_another_name_are_not_pooled(save, title, values):
    rows = "".join(f"{value},1\n" for value in values)
    with pytest.raises(ValueError, match=f"--column subject={title}.*--subject-per-file"):
        read(save("a.csv", f"{title},confidence\n{rows}"))
    assert read(save("a.csv", f"block,confidence\n{rows}"))[0] == [("a", 1)] * 20


@pytest.mark.parametrize(
    "content",
    [
        "subject,confidence\na,1\nrt,key,confidence,subject\n0.5,z,2,b\n",
        "subject,confidence,x,y\na,1,0,0\nrt,key,confidence,subject\n0.5,z,2,b\n",
        '"subject" "confidence"\n"1" "a" 1\n"subject" "confidence"\n"1" "b" 2\n',
    ],
)
def test_joined_files_of_any_width_are_matched_by_name(save, content):
    assert read(save("a.txt", content))[0] == [("a", 1), ("b", 2)]


def test_a_wider_file_below_excuses_no_extra_cell(save):
    with pytest.raises(ValueError, match="row 2: more cells"):
        read(save("a.csv", "subject,confidence,rt\na,1,5,9\nsubject,confidence,rt,x\nb,2,1,1\n"))
    with pytest.raises(ValueError, match="row 5: more cells"):
        read(save("a.csv", "subject,confidence,x\na,1,0\nsubject,confidence\nb,2\nb,1,5\n"))


def test_joined_files_without_subjects_are_not_pooled(save):
    path = save("a.csv", "confidence,correct\n1,1\n" * 2)
    with pytest.raises(ValueError, match=r"joins 2 tables.*--subject-per-file"):
        read(path)
    assert read(path, subject_per_file=True)[0] == [("a", 1)] * 2


def test_a_subject_that_is_written_once_or_never(save):
    save("a.csv", "subject,confidence\n,1\nAnn,2\n")
    save("b.csv", "subject,confidence\n,3\n")
    found, (note,) = read(save("c.csv", "subject,confidence\nAnn,4\n").parent)
    assert found == [("Ann", 1), ("Ann", 2), ("b", 3), ("Ann", 4)]
    assert "joined, as for 'Ann'" in note
