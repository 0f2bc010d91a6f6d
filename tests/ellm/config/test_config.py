import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ellm
from ellm.cli import main
from ellm.config.fields import FIELDS
from ellm.config.loading import PRESETS

CLEAN = "method: oracle\nsteps: 5000000\nlearner:\n  lr: 0.0001\n"


def problems(*arguments, **options):
    with pytest.raises(ellm.InputError) as caught:
        ellm.load_settings(*arguments, **options)
    return str(caught.value).splitlines()


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n\r\n").encode(),
        b"# mine\nMethod: Oracle\nsteps: 5_000_000\nlearner.lr: 1e-4\nllm:\n",
        b"method: 'oracle'\nsteps: 5e6\nlearner: {lr: 1.0E-4}\ncache: {url: null}",
        b"---\nmethod: oracle \nsteps: 5M\nlearner:\n    LR: .0001\nserial: no",
        b'{\n\t"method":\t"oracle",\n\t"steps": 5000000,\n\t"learner": {\n\t\t"lr": 1e-4\n\t}\n}',
        CLEAN.encode() + b"cache.url: None\nllm.max_queries: None",
    ],
)
def test_files_as_people_save_them(tmp_path, data):
    (tmp_path / "c.yaml").write_bytes(data)
    settings = ellm.load_settings(tmp_path / "c.yaml")
    assert settings == ellm.load_settings({"method": "oracle", "steps": 5e6, "learner.lr": 1e-4})
    assert (settings.method, settings.steps, settings.learner.lr) == ("oracle", 5_000_000, 1e-4)


def test_a_point_that_may_group_thousands_is_refused_in_a_count():
    assert "write 10_000 for thousands" in problems({"steps": "10.000"})[0]
    assert ellm.load_settings({"steps": "1.500M", "reward.game_weight": "1.500"}).steps == 1_500_000


def test_an_emoji_in_json_is_one_character(tmp_path):
    (path := tmp_path / "c.json").write_text(json.dumps({"output.label": "run 🚀"}))
    assert ellm.load_settings(path).output.label == "run 🚀"


def test_aliases_that_expand_without_bound_are_refused(tmp_path):
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 15)]
    (path := tmp_path / "sweep.yaml").write_text("\n".join(["a0: &a0 [1]", *lines]))
    with pytest.raises(ellm.InputError, match="more than 100,000 values"):
        ellm.plan_sweep(path)
    path.write_text("learner.lr: &lr 0.01\nmethod: rnd\nbonus.lr: *lr")
    assert ellm.load_settings(path).bonus.lr == 0.01


def test_an_endless_line_is_refused_unread(tmp_path):
    with (path := tmp_path / "goals.jsonl").open("wb") as file:
        file.write(b"[[[[")
        file.truncate(2**30)
    with pytest.raises(ellm.InputError, match="line 1: longer than 1,048,576"):
        ellm.import_cache(path, overrides={"cache.dir": tmp_path})


@pytest.mark.parametrize(
    ("key", "value"), [("learner.replay_size", "1e13"), ("learner.width", "1e7")]
)
def test_a_learner_too_large_for_memory_is_refused_before_it_starts(tmp_path, key, value):
    with pytest.raises(ellm.InputError, match=rf"{key}: .* at least [\d,]+ GB"):
        ellm.pretrain({"method": "random", "serial": True, key: value}, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_closed_pipe_ends_a_command_quietly():
    command = [sys.executable, "-m", "ellm", "config"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@given(st.integers(1, 10**12), st.sampled_from(["{}", "{:_}", " {} ", "{}.0", "{}e0"]))
def test_a_count_reads_back_exactly(number, style):
    assert ellm.load_settings(overrides={"steps": style.format(number)}).steps == number


@given(
    st.sampled_from([*FIELDS, "llm", "x"]),
    st.text() | st.floats() | st.none() | st.lists(st.booleans()),
)
def test_any_value_is_taken_or_refused_by_name(key, value):
    try:
        ellm.load_settings(overrides={key: value})
        refusal = key
    except ellm.InputError as error:
        refusal = str(error)
    assert key in refusal or "replay_size" in refusal


def test_every_mistake_is_reported_at_once():
    mistakes = {
        "lerner.lr": 1,
        "steps": "1.5",
        "env.rules": "hard",
        "reward.treshold": 1,
        "seed": True,
    }
    assert problems(preset="smok", overrides=mistakes) == [
        f"preset: there is no 'smok'; choose from {', '.join(PRESETS)}",
        "lerner.lr: unknown setting; did you mean learner.lr?",
        "reward.treshold: unknown setting; did you mean reward.threshold?",
        "seed: is not a switch (got True)",
        "steps: should be a valid integer, got a number with a fractional part (got 1.5)",
        "env.rules: should be 'paper' or 'stock' (got 'hard')",
    ]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("steps: 1\nsteps: 2", "line 2: found duplicate key"),
        ("learner.lr: 1\nlearner:\n  lr: 2", "learner.lr: given twice"),
        ("steps: 1\n\tseed: 2", "line 2"),
        ("- steps", "must hold settings"),
        ("steps: " + "[" * 5000, "nested deeper"),
        ("#" * 2**21, "larger than"),
        ("version: 2", "version: should be 1"),
        ("learner:\n  lr: nan", "learner.lr: should be a finite number"),
        ("steps: !!python/object/apply:os.getpid []", "steps: should be a valid integer"),
        (
            "actors: {envs: 1000}\nlearner: {replay_size: 2000}",
            "replay_size must be at least 32000",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_explained(tmp_path, text, problem):
    (tmp_path / "c.yaml").write_text(text)
    assert problem in problems(tmp_path / "c.yaml")[0]


def test_later_layers_win_and_printed_settings_read_back(tmp_path, capsys):
    path = tmp_path / "c.yaml"
    path.write_text("steps: 7\nseed: 3")
    assert main(["config", str(path), "--preset", "smoke", "--set", "seed=4"]) == 0
    path.write_text(capsys.readouterr().out)
    settings = ellm.load_settings(path)
    assert (settings.steps, settings.seed, settings.actors.envs) == (7, 4, 16)


@pytest.mark.parametrize(
    ("url", "code"), [("redis://:hunter2@db:1/0", 0), ("http://:hunter2@db", 2)]
)
def test_a_password_is_never_printed(capsys, url, code):
    assert main(["config", "--set", f"cache.url={url}"]) == code
    assert "hunter2" not in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    "arguments",
    [
        ["pretrain", "--steps", "0"],
        ["pretrain", "absent.yaml"],
        ["pretrain", "--set", "steps"],
        ["pretrain", "--set", "llm.model=./absent/model/here"],
        ["pretrain", "--set", "goals.templates=absent"],
        ["pretrain", "--out", "/"],
        ["pretrain", "--out", "ftp://host/run"],
        ["pretrain", "--out", "s3://key:secret@bucket/run"],
        ["pretrain", "--set", "llm.backend=http"],
        ["pretrain", "--set", "llm.tensor_parallel=2"],
        ["pretrain", "--set", "llm.gpus=1.5"],
        ["resume", "."],
        ["eval", "."],
        ["goals", "lorem ipsum"],
        ["score", "absent.jsonl"],
        ["bench", "--seconds", "0"],
        ["bench", "--preset", "paper", "--only", "system"],
    ],
    ids=" ".join,
)
def test_bad_input_exits_with_2_and_leaves_nothing(arguments, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(arguments) == 2
    output = capsys.readouterr()
    assert (output.out, output.err[:7], list(tmp_path.iterdir())) == ("", "error: ", [])


@pytest.mark.parametrize("url", ["http://me:hunter2@host/v1", "http://host/v1?key=hunter2"])
def test_a_key_is_taken_from_the_environment_only(url):
    [problem] = problems(overrides={"llm.url": url})
    assert "ELLM_API_KEY" in problem
    assert "hunter2" not in problem


def test_checking_settings_loads_nothing_heavy():
    script = "import sys, ellm.cli; ellm.load_settings();"
    script += "print({'torch', 'ray', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
