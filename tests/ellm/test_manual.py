"""The manual agrees with the code, and its links lead somewhere."""

import csv
import json
import re
import runpy

import pytest

import ellm
from ellm.cli import main
from ellm.config.fields import FIELDS, SECTIONS
from ellm.config.loading import PRESETS
from ellm_common.files import read_yaml
from tests.helpers.runs import rows
from tests.helpers.servers import ROOT

REFERENCE = ROOT / "docs" / "reference"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
MANUAL = "\n".join(each.read_text() for each in PAGES)
ENTRY_POINT_GROUPS = {"environments", "tasks"}


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """Gives the file and the anchor of each relative link."""
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """Spells the headings as GitHub does."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_the_generated_pages_are_up_to_date():
    pages = runpy.run_path(str(ROOT / "scripts" / "write-references"))["pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text() != text]
    assert (len(pages), stale) == (3, []), "run .venv/bin/python scripts/write-references"


def test_the_tables_of_results_are_those_of_their_files():
    script = runpy.run_path(str(ROOT / "scripts" / "write-results"))
    stale = [path.name for path, text in script["pages"]().items() if path.read_text() != text]
    assert stale == [], "run .venv/bin/python scripts/write-results"
    placed = {name for _, name, _ in script["PLACE"].findall(MANUAL)}
    assert placed == read_yaml(ROOT / "docs/results/tables.yaml").keys()


@pytest.mark.parametrize("name", ["score", "minihack", "discovered", "paper", "transfer"])
def test_a_file_of_results_has_only_runs_of_its_study(name):
    planned = {each.path for each in ellm.plan_sweep(name)}
    with (ROOT / f"docs/results/{name}.csv").open() as file:
        runs = [f"{row['run']}/seed-{row['seed']}" for row in csv.DictReader(file)]
    assert 0 < len(runs) == len(planned.intersection(runs))


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"], ids=lambda page: page.name
)
def test_every_link_resolves(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert {*PAGES[1:]} - {path for path, _ in links(PAGES[0])} == set()


def test_every_python_name_in_the_manual_exists():
    names = {*re.findall(r"(?<![\w/.-])ellm\.(\w+)\b(?![./]\w)", MANUAL)} - ENTRY_POINT_GROUPS
    assert len(names) > 30
    assert {name for name in names if not hasattr(ellm, name)} == set()


def test_every_setting_and_preset_in_the_manual_exists():
    dotted = rf"(?:`|--set )((?:{'|'.join(SECTIONS)})\.\w+)(?=[`=])"
    keys = {e for e in re.findall(dotted, MANUAL) if not e.endswith((".json", ".sqlite"))}
    assert len(keys) > 100
    assert keys - FIELDS.keys() == set()
    assert {*re.findall(r"--preset ([a-z]+)", MANUAL)} <= PRESETS.keys()


def test_every_command_and_flag_in_the_manual_exists(capsys):
    command = r"(?:^|`|scripts/|&& )ellm ((?:cache |captioner |housekeep )?[a-z]+)([^`#&\n]*)"
    flags = {}
    for name, rest in re.findall(command, MANUAL, re.MULTILINE):
        flags.setdefault(name, set()).update(re.findall(r"--[a-z-]+", rest))
    assert len(flags) > 25
    for name, used in flags.items():
        assert main([*name.split(), "--help"]) == 0
        assert used - {*re.findall(r"--[a-z-]+", capsys.readouterr().out)} == set(), name


def test_the_manual_lists_every_setting_with_its_default():
    manual = (REFERENCE / "settings.md").read_text()
    for key, field in FIELDS.items():
        default = json.dumps(field.default).strip('"')
        assert f"- `{key}={default}`: " in manual


def test_the_manual_names_every_metric_of_a_run(tmp_path):
    given = {"method": "everything", "serial": True, "eval.episodes": 1}
    given |= {"learner.learning_starts": 1000, "output.log_every": 1000}
    run = ellm.pretrain(overrides=given, steps=3000, out=tmp_path / "run", progress=False)
    keys = rows(tmp_path / "run" / "metrics.jsonl")[-1] | run.summary
    assert {"loss", "cache_hit_rate", "evaluation_crafter_score"} <= keys.keys()
    manual = (REFERENCE / "formats.md").read_text()
    assert [key for key in keys if f"`{key}`" not in manual] == []
