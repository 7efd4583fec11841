import re

import pytest
from outputs import Output
from render import PAGES, ROOT, run_command, run_page, scratch_folder, with_outputs_updated

import binomia as bn
from binomia.cli.app import COMMANDS

MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES)
SAMPLE = """```python
import binomia as bn

bn.Beta(54, 26).interval(0.95)  # (0.569, 0.773); it holds 0.95
print("mean", bn.Beta(54, 26).mean())
```

```text
mean 0.675
```

```console
$ head -9 examples/boarding_school.csv
day,in_bed
...
8,233
$ binomia rate 39/60 \\
    --prior 15,5
...
39 60 0.675 0.5692 ...
```
"""


@pytest.mark.parametrize("page", [p for p in PAGES if "```" in p.read_text("utf-8")], ids=lambda page: page.name)
def test_a_page_shows_what_its_code_gives(page):
    outputs = run_page(page.read_text("utf-8"))
    stale = [f"shown:\n{output.shown}\nreal:\n{output.real}" for output in outputs if not output.agrees()]
    assert not stale, "\n".join([*stale, "If the real ones are right, run `make gallery`."])


@pytest.mark.parametrize(
    ("right", "wrong"), [("0.773", "0.774"), ("n 0.675", "n 0.676"), ("233", "234"), ("5692", "5693")]
)
def test_a_wrong_digit_is_found_and_mended(right, wrong):
    page = SAMPLE.replace(right, wrong)
    outputs = run_page(page)
    assert [wrong in output.shown for output in outputs if not output.agrees()] == [True]
    assert with_outputs_updated(page, outputs).split() == SAMPLE.split()


@pytest.mark.parametrize(
    ("shown", "real", "tolerance", "agrees"),
    [
        ("0.30", "0.304", 0, True),
        ("0.30", "0.306", 0, False),
        ("-1", "1", 0, False),
        ("5.5e-05", "0.0000554", 0, True),
        ("5.5e-05", "0.0000556", 0, False),
        ("24,639", "24639", 0, True),
        ("low 1", "high 1", 0, False),
        ("1 2", "1 2 3", 0, False),
        ("1\n", "1\n2\n", 0, False),
        ("1\n...\n4\n", "1\n2\n3\n5\n", 0, False),
        ("2.00", "2.09", 0.05, True),
        ("2.00", "2.12", 0.05, False),
        ("2020-03-16", "2020-03-17", 0.5, False),
        ("~900", "1500", 0, True),
        ("~900", "250", 0, False),
    ],
)
def test_how_outputs_are_compared(shown, real, tolerance, agrees):
    assert Output(0, shown, real, tolerance).agrees() == agrees


@pytest.mark.parametrize(
    "page",
    [
        "```python\nx = 1 / 4  # 0.25\n```\n",
        "```python\n1 / 4\n# 0.25\n```\n",
        "```python\n1 / 4  # 0.25; or 25%\n```\n",
        "Prose.\n\n```text\n0.25\n```\n",
        "```\n0.25\n```\n",
        "```console\n0.25\n```\n",
        "- A list.\n\n  ```python\n  1 / 4  # 0.3\n  ```\n",
    ],
)
def test_an_output_that_would_not_be_compared_is_refused(page):
    with pytest.raises(AssertionError):
        run_page(page)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_manual_leaves_nothing_out():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
    assert [path.name for path in ROOT.glob("docs/figures/*") if f"figures/{path.name})" not in MANUAL] == []
    names = [f"bn.{name}" for name in bn.__all__] + [f"bn.plot.{name}" for name in bn.plot.__all__]
    assert [name for name in names if not re.search(rf"{re.escape(name)}\b", MANUAL)] == []


def test_every_command_has_an_example_that_works(cli):
    # A line that a page runs is run again only for a file that it writes.
    done = set(re.findall(r"^\$ (.*)", MANUAL.replace(" --seed 1", ""), re.MULTILINE))
    with scratch_folder():
        for command in COMMANDS:
            help_text = cli(command, "--help")[1].replace("\\\n", "")
            examples = re.findall(r"^ +(binomia \w+.*)", help_text, re.MULTILINE)
            assert any(example.split()[1] == command for example in examples), command
            for example in examples:
                if example not in done or "--out" in example or ">" in example:
                    run_command(example)
