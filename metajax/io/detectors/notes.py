"""What a summary says of how the files were read."""

import collections
from collections.abc import Iterable
from typing import Any

from metajax.io.detectors.merged import Merged
from metajax.io.detectors.placing import Placed


def describe(
    merged: Merged, placed: Placed, categories: Iterable[str], *, window: bool
) -> dict[str, Any]:
    warnings = [warning for output in merged.outputs for warning in output.warnings]
    if placed.stated:
        warnings.append(
            "without --frames, a scene in which nothing was detected is unknown"
            + (" if it lies before the first detection or after the last" if window else "")
        )
    spellings, meanings = collections.defaultdict(list), collections.defaultdict(set)
    for name in categories:
        spellings[name.casefold().rstrip(".")].append(name)
    warnings += [
        f"{' and '.join(map(repr, names))} are different categories"
        for names in spellings.values()
        if len(names) > 1
    ]
    for output in merged.outputs:
        for key, name in (output.names or {}).items():
            meanings[key].add(name)
    listed = merged.listing.notes if merged.listing else "the files"
    return {
        "files": [{"name": x.name, "format": x.format, **x.notes} for x in merged.outputs],
        "frames": f"{placed.stated} in each scene" if placed.stated else listed,
        "class_ids": {key: names.pop() for key, names in meanings.items() if len(names) == 1},
        "warnings": warnings,
    }
