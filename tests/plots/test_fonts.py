import io
import warnings

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

from metajax.plots import fonts, style

NAME = "猫ねこ"


@pytest.fixture
def only_font(tmp_path, monkeypatch):
    """A font with a triangle for each character of NAME, installed after Matplotlib's first use."""
    pen, builder = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((0, 0))
    pen.lineTo((400, 800))
    pen.lineTo((800, 0))
    pen.closePath()
    glyphs = dict.fromkeys([".notdef", "triangle"], pen.glyph())
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(dict.fromkeys(map(ord, NAME), "triangle"))
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (900, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Triangles", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(tmp_path / "triangles.ttf")
    own = [x for x in font_manager.fontManager.ttflist if "mpl-data" in x.fname]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", own)
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [str(tmp_path / "triangles.ttf")])
    fonts._installed.cache_clear()
    yield "Triangles"
    fonts._installed.cache_clear()


def test_names_are_drawn_in_an_installed_font_that_has_them(only_font, caplog):
    figure, (axes,) = style.panels(1)
    axes.set_yticks([0, 1], [NAME, "é"])
    style.label_panel(axes, "A", NAME)
    with warnings.catch_warnings(action="error"):  # Matplotlib warns of each box that it draws
        figure.savefig(io.BytesIO())
    assert [only_font in x.get_fontfamily() for x in axes.get_yticklabels()] == [True, False]
    assert not caplog.messages
