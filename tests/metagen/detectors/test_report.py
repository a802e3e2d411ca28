"""`report.html`, in Chromium. Without one these tests skip, unless CI is set."""

import io
import os
import shutil
import wave

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from metajax import metagen, plots
from metajax.io import media

NAME = '=1+1,"</script><img src=x onerror=alert(1)> $x'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
BOXES = pd.DataFrame({"frame": np.r_[10:30, 40:60, 70:90], "category": NAME, "score": 0.6})


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")) and not os.environ.get("CI"):
        pytest.skip("there is no chromium on PATH")
    assert chromium, "CI needs chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a result's page offline, and fails on any error, dialog or request."""
    page, trouble = browser.new_page(offline=True), []
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda x: trouble.append(x))
    page.on("request", lambda x: x.url.startswith(("file:", "data:", "blob:")) or trouble.append(x))

    def show(result, media=None):
        (tmp_path / "report.html").write_text(metagen.report(result, media), "utf_8")
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield show
    page.close()
    assert not trouble


def saved(page, folder):
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def corner_brightness(page):
    """Of each picture, as the browser decoded it."""
    return page.eval_on_selector_all(
        "img",
        """images => images.map(image => {
            const canvas = new OffscreenCanvas(4, 4).getContext("2d");
            canvas.drawImage(image, 0, 0);
            return canvas.getImageData(2, 2, 1, 1).data[0];
        })""",
    )


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    """Each frame's brightness is twice its number."""
    path = tmp_path_factory.mktemp("media") / "film.mp4"
    with av.open(path, "w") as file:
        stream = file.add_stream(
            "libx264", rate=25, width=64, height=48, options={"g": "30", "crf": "5"}
        )
        for number in range(100):
            file.mux(
                stream.encode(
                    av.VideoFrame.from_image(Image.new("RGB", (64, 48), (2 * number,) * 3))
                )
            )
        file.mux(stream.encode())
    return path


def test_questions_are_answered_by_a_click_or_a_key(opened, tmp_path, film):
    result = metagen.timeline(BOXES, media=film)
    page = opened(result)
    assert result.events["start_seconds"].tolist() == [0.4, 1.6, 2.8]
    assert page.locator(".case h3").first.inner_text() == f"Is {NAME} there?"
    assert page.locator(".chart rect.present").count() == 3
    frames = result.questions["frame"]
    np.testing.assert_allclose(corner_brightness(page)[: len(frames)], 2 * frames, atol=1.5)

    page.locator(".case").first.get_by_role("button", name="Yes").click()
    for key in "ykcy":  # the second is answered, and then withdrawn
        page.keyboard.press(key)
    page.locator(".case").first.get_by_role("button", name="No", exact=True).click()
    answers = saved(page, tmp_path)
    table = pd.read_csv(answers)
    assert table[["frame", "present"]].to_numpy().tolist() == [[frames[0], 0], [frames[2], 1]]
    assert not table["category"][0].startswith("=")

    again = metagen.timeline(BOXES, answers=answers)
    assert frames[0] not in set(again.cleaned["frame"])
    assert frames[2] in set(again.cleaned["frame"])
    plots.timeline(again).savefig(io.BytesIO(), dpi=20)


def test_sound_is_cut_at_the_frame(opened, tmp_path):
    with wave.open(str(tmp_path / "dawn.wav"), "wb") as file:  # each second holds its number
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(np.arange(0, 10_000, 100, np.int16).repeat(8000).tobytes())
    with wave.open(io.BytesIO(media.sound(tmp_path / "dawn.wav", 41, 3))) as clip:
        samples = np.frombuffer(clip.readframes(-1), np.int16)
    np.testing.assert_allclose(
        np.median(samples.reshape(3, -1), axis=1), [4100, 4200, 4300], atol=2
    )

    page = opened(metagen.timeline(BOXES.assign(recording="dawn"), fps=1), tmp_path)
    page.keyboard.press("p")
    page.wait_for_function("() => document.querySelector('audio').duration == 3")


def test_a_fits_report(opened, tmp_path):
    data = metagen.simulate_detections(scenes=20, frames=4)
    for scene, frame in data.frames[["scene", "frame"]].itertuples(index=False):
        (tmp_path / str(scene)).mkdir(exist_ok=True)
        Image.new("RGB", (8, 8), (10 * int(scene),) * 3).save(tmp_path / f"{scene}/img_{frame}.png")
    audit = metagen.fit(data.detections, frames=data.frames)
    page = opened(audit, tmp_path)
    first = audit.questions.iloc[0]
    assert corner_brightness(page)[0] == pytest.approx(10 * int(first["scene"]), abs=1)
    page.keyboard.press("n")
    assert (
        saved(page, tmp_path).read_text()
        == f"scene,category,present\n{first['scene']},{first['category']},0\n"
    )


def test_a_file_that_is_no_video_is_named(tmp_path):
    (tmp_path / "x.mp4").write_text("no video")
    with pytest.raises(ValueError, match=r"x\.mp4 is not a readable video"):
        metagen.timeline(BOXES, media=tmp_path / "x.mp4")
