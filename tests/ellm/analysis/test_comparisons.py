"""What a report says of methods beside their controls, from runs with chosen figures."""

import csv
import json
import shutil

import pytest

import ellm
from ellm.analysis.reports.estimates import Estimate
from ellm.analysis.reports.readings import Reader
from ellm.analysis.reports.sources import read_groups
from ellm.analysis.reports.tables import Table, as_csv, as_latex, number
from ellm.analysis.reports.verdict import verdict
from ellm.cli import main
from ellm.config.loading import merge_settings
from tests.helpers.servers import ROOT


def write_runs(root, env="gone:Maze", steps=1000, settings=(), summary=(), **methods):
    """The env's code is nowhere, as on a machine that has only the run folders."""
    for method, rewards in methods.items():
        for seed, reward in enumerate(rewards):
            given = {"env.name": env, "method": method, "seed": seed, "steps": steps}
            given |= {"goals.strategy": "discover"} | dict(settings)
            files = {
                "run.json": {"version": 1, "commit": "abc", "hardware": "Z80, 1 cores"},
                "config.json": merge_settings(overrides=given).public(),
                "summary.json": {"steps": steps, "game_reward": reward, "depth": 2 * reward}
                | dict(summary),
            }
            (folder := root / env.replace(":", "-") / method / str(seed)).mkdir(parents=True)
            shutil.copytree(ROOT / "actors/goals/discover/prompts", folder / "prompts")
            for name, content in files.items():
                (folder / name).write_text(json.dumps(content))
            episodes = [{"length": steps // 50, "reward": reward * (e >= 25)} for e in range(50)]
            (folder / "stats.jsonl").write_text("\n".join(map(json.dumps, episodes)))
    return root


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


GOOD, POOR, NOISY = [10, 11, 13], [1, 2, 3], [0, 5, 20]


@pytest.mark.parametrize(
    ("methods", "answer", "why"),
    [
        ({"ellm": GOOD, "everything": POOR, "shuffled": POOR}, "The LLM helps on", "is 9.33"),
        ({"ellm": POOR, "everything": GOOD}, "The LLM does harm on", "is -9.33"),
        ({"ellm": GOOD, "everything": NOISY}, "These runs do not show", "includes 0"),
        ({"ellm": GOOD, "everything": POOR, "shuffled": GOOD}, "These runs do not", "the shuffled"),
        ({"ellm": GOOD, "everything": POOR, "random": GOOD}, "These runs do not", "beat random"),
        ({"ellm": [0] * 3, "everything": [0] * 3}, "These runs do not", "the same figure"),
        ({"ellm": GOOD[:2], "everything": POOR[:2]}, "There are too few seeds", "at least 3"),
    ],
)
def test_the_verdict_claims_no_more_than_the_seeds_show(tmp_path, methods, answer, why):
    first, second = verdict(read_groups([write_runs(tmp_path, **methods)]), Reader())
    assert first.startswith(answer)
    assert why in second


def test_a_longer_run_is_not_compared_with_a_shorter_control(tmp_path):
    write_runs(write_runs(tmp_path, ellm=GOOD, steps=2000), everything=POOR)
    assert verdict(read_groups([tmp_path]), Reader()) == []


@pytest.mark.parametrize(
    ("own", "answer", "why"),
    [
        ({"settings": {"reward.rarity": 0}}, "These runs do not", "runs differ in reward.rarity"),
        ({"settings": {"learner.lr": 0.1}}, "The LLM helps", "also differ in learner.lr"),
        ({"summary": {"warning": "no goal"}}, "These runs do not", "has warned: no goal"),
    ],
)
def test_the_verdict_names_what_else_may_explain_a_lead(tmp_path, own, answer, why):
    write_runs(write_runs(tmp_path, ellm=GOOD, **own), everything=POOR)
    first, second = verdict(read_groups([tmp_path]), Reader())
    assert (first.startswith(answer), why in second) == (True, True)


def test_named_environments_stay_apart_and_are_aggregated_whatever_their_game_weight(tmp_path):
    for weight, name in enumerate(["shed", "hall"]):
        settings = {"output.environment": name, "reward.game_weight": weight}
        write_runs(tmp_path / "runs" / name, settings=settings, ellm=GOOD, everything=POOR)
    page = ellm.report(tmp_path / "runs", out=tmp_path / "out")
    assert "<h1>The LLM helps on 2 of 2 environments.</h1>" in page.read_text()
    [row] = table(tmp_path / "out/improvement.csv")
    assert [*row.values()] == ["ellm", "everything", "1"]


def test_a_repeat_of_a_seed_counts_once(tmp_path):
    write_runs(write_runs(tmp_path / "a", ellm=GOOD[:2]).with_name("b"), ellm=GOOD[:1])
    assert [len(each.seeds) for each in read_groups([tmp_path])] == [2]


def test_a_report_across_environments_with_the_users_choices(tmp_path, browser):
    for name in "ABCD":
        write_runs(tmp_path / "runs", f"gone:{name}", ellm=GOOD, everything=NOISY, random=POOR)
    choices = ["--metric", "depth", "--label", "ellm=Ours & co", "--label", "gone:A=Alps"]
    out = tmp_path / "out"
    assert main(["report", str(tmp_path / "runs"), "--out", str(out), *choices]) == 0
    first = table(out / "differences.csv")[0]
    assert [*first.values()][:4] == ["Alps", "Ours & co", "everything", "6"]
    assert float(first["difference_low"]) < 0
    assert r"Alps & Depth & Ours \& co & 1,000 & 22.7" in (out / "results.tex").read_text()
    [chance, _] = table(out / "improvement.csv")
    assert float(chance["probability_low"]) < float(chance["probability"]) == 0.666667
    assert [row["runs"] for row in table(out / "aggregate.csv")] == ["12"] * 3
    seed = table(out / "seeds.csv")[2]
    keys = "seed", "game_reward", "training_game_reward", "commit"
    assert [seed[key] for key in keys] == ["2", "13", "6.5", "abc"]
    for path in out.glob("*.csv"):
        rows = table(path)
        assert all(any(row[column] for row in rows) for column in rows[0]), path.name

    browser.get((out / "index.html").as_uri())
    text = browser.find_element("tag name", "body").text
    assert text.startswith("These runs do not show that the LLM helps on 4 of 4 environments.\n")
    edges = "return [...document.querySelectorAll('*')].map(e => e.getBoundingClientRect().right)"
    for width, pixels in {360: 1020, 770: 1400}.items():
        size = {"width": width, "height": 700, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        browser.refresh()
        assert max(browser.execute_script(edges)) <= width
        assert browser.execute_script("return document.images[0].naturalWidth") == pixels
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


@pytest.mark.parametrize(
    ("choice", "problem"),
    [
        ({"metric": "height"}, "no run has 'height'; they have depth, game_reward"),
        ({"labels": {"elm": "x"}}, "there is no 'elm'; there are 'ellm'"),
        ({"labels": {"ellm": "everything"}}, "two methods would be called"),
        ({"controls": "rnd"}, "control: there is no 'rnd'"),
        ({"smoothing": "soft"}, "smoothing is a number of steps"),
    ],
)
def test_a_wrong_choice_is_named(tmp_path, choice, problem):
    write_runs(tmp_path / "runs", ellm=GOOD, everything=POOR)
    with pytest.raises(ellm.InputError, match=problem):
        ellm.report(tmp_path / "runs", out=tmp_path / "out", **choice)
    assert not (tmp_path / "out").exists()


def test_text_stays_text_in_a_table_and_small_figures_keep_their_digits():
    cells = Table(["A_b", "Gap", "None"], [[r"=\input{x} 5%", Estimate(-1.5, -2.0, 0.004), None]])
    assert as_csv(cells.filled()) == "a_b,gap,gap_low,gap_high\n'=\\input{x} 5%,-1.5,-2,0.004\n"
    assert (
        r"=\textbackslash{}input\{x\} 5\% & $-$1.50 {\scriptsize [$-$2.00, 0.0040]} & -- \\"
        in as_latex(cells).splitlines()
    )
    assert [*map(number, [0.0, -1e-12, 12.34, 1234.5, 7])] == ["0.00", "0.00", "12.3", "1,234", "7"]
