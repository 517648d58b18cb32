import os
import re
import shlex

import manual
import pytest
import typer
from commands import idpad
from ruamel.yaml import YAML

from idpad.cli.app import app
from idpad.settings import settings_with

COMMANDS = typer.main.get_command(app).commands


def parse(words):
    return COMMANDS[words[0]].make_context(words[0], words[1:]).params


@pytest.mark.parametrize("name", COMMANDS)
def test_every_help_has_an_example_that_parses(name):
    example = re.search(r"Example:\s+idpad ([^,\n]+)", COMMANDS[name].help)[1]
    assert example.startswith(name)
    assert "workspace" in parse(shlex.split(example))


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)
def test_commands_parse_settings_load_and_links_lead_somewhere(page):
    for words in manual.commands(page):
        assert "as_json" in parse(words)
    for block in manual.blocks(page, "yaml"):
        settings_with(YAML(typ="safe").load(block))
    for target, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text()):
        content = (page.parent / target).read_bytes().lower()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n".encode() in content


def test_the_shell_completes_commands():
    asked = {"_IDPAD_COMPLETE": "complete_bash", "COMP_WORDS": "idpad rol", "COMP_CWORD": "1"}
    assert idpad(env=os.environ | asked).out.split() == ["rollback"]


def test_the_work_pool_deployment_names_the_flow_and_its_parameters():
    from prefect.flows import load_flow_from_entrypoint

    (deployment,) = YAML(typ="safe").load(manual.ROOT / "prefect.yaml")["deployments"]
    flow = load_flow_from_entrypoint(deployment["entrypoint"])
    assert flow.validate_parameters(deployment["parameters"])["scheduled"] is True
