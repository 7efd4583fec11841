import re

import pytest
from render import PAGES, run_command, run_page, scratch_folder

from binomia.cli.app import COMMANDS


@pytest.mark.parametrize(
    "page", [p for p in PAGES if re.search("```(python|console)", p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_code_on_a_page_runs(page):
    assert run_page(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_command_has_an_example_that_works(cli):
    with scratch_folder():
        for command in COMMANDS:
            help_text = cli(command, "--help")[1].replace("\\\n", "")
            examples = re.findall(r"^ +(binomia \w+.*)", help_text, re.MULTILINE)
            assert any(example.split()[1] == command for example in examples), command
            for example in examples:
                run_command(example)
