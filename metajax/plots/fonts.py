"""Figures that find an installed font for names in any script."""

import contextlib
import functools
import logging

import matplotlib
from matplotlib import figure, font_manager
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Text


class Figure(figure.Figure):
    """Matplotlib's own font has no Chinese, Japanese or Korean, and draws them as empty boxes."""

    def draw(self, renderer: RendererBase) -> None:
        for text in self.findobj(Text):
            if not text.get_text().isascii():
                _add_fallbacks(text)
        log = logging.getLogger(font_manager.__name__)
        log.addFilter(_is_not_about_weight)
        try:
            super().draw(renderer)
        finally:
            log.removeFilter(_is_not_about_weight)


def _is_not_about_weight(record: logging.LogRecord) -> bool:
    """Few fallback fonts have a bold face, which is no cause for a warning."""
    return "font weight" not in record.getMessage()


def _add_fallbacks(text: Text) -> None:
    own = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
    missing = {x for x in map(ord, text.get_text()) if x > 127 and not own.get_char_index(x)}
    families = list(text.get_fontfamily())
    while missing and (fonts := _installed()):
        # One font for a whole name if any has it all, so that its characters match.
        best = max(fonts, key=lambda family: len(missing & fonts[family]))
        if missing.isdisjoint(fonts[best]):
            break
        missing -= fonts[best]
        families.append(best)
    text.set_fontfamily(list(dict.fromkeys(families)))


@functools.cache
def _installed() -> dict[str, set[int]]:
    """The characters of each family, sans-serif ones first."""
    manager = font_manager.fontManager
    # Matplotlib's list is as old as its first use, so it lacks any font installed since.
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with contextlib.suppress(OSError, RuntimeError):  # not a font that it can draw
            manager.addfont(path)
    found: dict[str, set[int]] = {}
    for font in sorted(manager.ttflist, key=lambda font: ("Sans" not in font.name, font.name)):
        # Its own fonts are for mathematics, and a last resort has a box for every character.
        unfit = font.fname.startswith(matplotlib.get_data_path()) or "Resort" in font.name
        if not unfit and font.name not in found:
            with contextlib.suppress(OSError, RuntimeError):
                found[font.name] = set(font_manager.get_font(font.fname).get_charmap())
    return found
