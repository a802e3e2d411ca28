"""BirdNET-Pi's BirdDB.txt. A day is a recording, and a frame is named by its second in the day."""

import pandas as pd

from metajax.io import labels
from metajax.io.detectors import roles
from metajax.io.detectors.schema import Format, Options, Output, filtered, rows_of, two_tables
from metajax.io.table import Table

_WINDOW = 3
FORMAT = Format(
    "BirdNET-Pi", step=_WINDOW, may_skip_frames=False, names_are_paths=False, in_seconds=True
)
LAYOUTS = [("date", "time", "sci_name")]


def read(found: Table, options: Options) -> Output | None:
    if "frame" in found or not all(role in found for role in LAYOUTS[0]):
        return None
    scene = "scene" if "scene" in found else "date"
    table = roles.keeping(found, scene=scene, frame="time", category="sci_name", score="score")
    table.refuse("category", table.blank("category"), "a species")
    written = table.texts("frame")
    clock = written.categories.str.extract(r"(?i)^(\d\d?):([0-5]\d):([0-5]\d)[.\d]* ?([ap]m)?$")
    hour, minute, second = (pd.to_numeric(clock[place]) for place in range(3))
    hour = hour.mask(clock[3].notna(), hour % 12 + 12 * (clock[3].str.lower() == "pm"))
    table.refuse("frame", ~(hour < 24).to_numpy()[written.codes], "a time such as 05:00:03")
    # Each sound file starts at whatever second the last one ended, so windows drift on the clock.
    start = (3600 * hour + 60 * minute + second).fillna(0).astype(int) // _WINDOW * _WINDOW
    rows = rows_of(table, options.where)
    rows["frame"] = labels.from_codes(written.codes, start.astype(str))
    return Output(
        table.name,
        FORMAT,
        *two_tables(rows),
        table.roles(),
        maker=FORMAT.name,
        names={},
        vocabulary="scientific name",
        filtered=filtered(table, options.where),
    )
