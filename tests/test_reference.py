"""The reference lists every command, option and public name."""

import importlib
import re
from pathlib import Path

import pytest
import typer

from metajax.cli import app

PAGE = (Path(__file__).parents[1] / "docs/reference.md").read_text()
COMMANDS = {
    f"{group_name} {name}": command
    for group_name, group in typer.main.get_command(app).commands.items()
    for name, command in group.commands.items()
}


def section(title):
    return re.search(rf"^#+ {title}\n(.*?)(?=^#|\Z)", PAGE, re.M | re.S)[1]


def options_in(text):
    return set(re.findall(r"--[\w-]+", " ".join(re.findall(r"`(.*?)`", text))))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_row_has_just_its_options(name):
    (row,) = re.findall(rf"^\| `{name}[ `].*", section("Commands"), re.M)
    options = {x for each in COMMANDS[name].params for x in each.opts if x.startswith("--")}
    assert options_in(row) == options - options_in(section("Options of many commands"))


@pytest.mark.parametrize("package", ["metagen", "spe", "metad", "plots", "batch"])
def test_every_public_name_is_listed(package):
    listed = re.findall(r"`(\w+)[`(]", section(f"`{package}`"))
    assert set(importlib.import_module(f"metajax.{package}").__all__) - set(listed) == set()
