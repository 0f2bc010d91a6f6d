"""What goes to a GPU, as far as a machine without one can tell, and `ellm doctor`."""

import json
from contextlib import closing

import pytest
import ray
import torch

import ellm
from ellm.cli import main
from ellm.cluster.local_ray import loopback_only
from ellm.run.pinning import pin_models
from ellm_common.devices import choose_device
from learner.plan import Plan
from learner.settings import BonusSettings, LearnerSettings
from learner.trainer import Trainer
from llm_service.backends.loading import with_dtype
from llm_service.errors import LLMRefusedError
from llm_service.settings import LLMSettings
from reward_service.encoder import SentenceEncoder
from tests.helpers.fakes import SMALL_MODEL
from tests.helpers.loops import spec
from tests.helpers.processes import assignments, free_port
from tests.helpers.runs import download


@pytest.mark.parametrize(
    ("present", "chosen"),
    [("cuda", ["cpu", "cuda", "cuda"]), ("mps", ["cpu", "cpu", "mps"]), (None, ["cpu"] * 3)],
)
def test_the_settings_choose_the_device(monkeypatch, caplog, present, chosen):
    monkeypatch.setattr("torch.cuda.is_available", lambda: present == "cuda")
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: present == "mps")
    assert [choose_device(gpus, "a part").type for gpus in (0, None, 0.5)] == chosen
    assert ("sees no GPU" in caplog.text) == (present is None)


@pytest.mark.parametrize(("native", "dtype"), [(True, "bfloat16"), (False, "float32")])
def test_auto_takes_bfloat16_only_in_hardware(monkeypatch, native, dtype):
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {"amx_bf16": native})
    monkeypatch.setattr(
        "torch.cuda.is_bf16_supported", lambda including_emulation: native or including_emulation
    )
    for device in map(torch.device, ("cpu", "cuda")):
        assert with_dtype(LLMSettings(dtype="auto"), device, "transformers").dtype == dtype
        assert with_dtype(LLMSettings(dtype="float16"), device, "transformers").dtype == "float16"


def test_only_transformers_on_a_cpu_takes_8_bits(monkeypatch):
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {"avx512_vnni": True})
    monkeypatch.setattr("torch.cuda.is_bf16_supported", lambda including_emulation: False)
    fastest = LLMSettings(dtype="fastest")
    assert with_dtype(fastest, torch.device("cpu"), "transformers").dtype == "int8"
    for device, backend in ("cuda", "transformers"), ("cpu", "vllm"):
        assert with_dtype(fastest, torch.device(device), backend).dtype == "float32"
        with pytest.raises(LLMRefusedError, match="int8 is for the transformers backend"):
            with_dtype(LLMSettings(dtype="int8"), torch.device(device), backend)


@pytest.mark.parametrize("strategy", ["factored", "closed", "open", "discover"])
def test_only_grades_are_rounded_to_8_bits_by_default(monkeypatch, strategy):
    """Rounding turns a close choice, such as "chop grass" into "eat grass"."""
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {"avx512_vnni": True})
    llm = ellm.load_settings(overrides={"goals.strategy": strategy}).llm
    dtype = with_dtype(llm, torch.device("cpu"), "transformers").dtype
    assert dtype == ("int8" if strategy == "discover" else "float32")


def test_a_serial_learner_takes_its_gpu_without_ray(monkeypatch):
    monkeypatch.setattr("learner.rllib.learner.choose_device", lambda *_: torch.device("meta"))
    plan = Plan(spec("oracle"), LearnerSettings(gpus=1, width=8), 100, 0, 60, BonusSettings(), None)
    with loopback_only(), closing(Trainer(plan, serial=True)) as trainer:
        assert {each.device.type for each in trainer.learner._q.parameters()} == {"meta"}
        assert trainer.prefetches
    assert not ray.is_initialized()


def test_prefetching_makes_the_same_updates_where_priorities_are_even():
    def weights(prefetches):
        settings = LearnerSettings(
            replay_size=1000, learning_starts=100, batch_size=16, width=8, priority_exponent=0
        )
        plan = Plan(spec("oracle"), settings, 600, 0, 60, BonusSettings(), None)
        with loopback_only(), closing(Trainer(plan, serial=True)) as trainer:
            trainer.prefetches = prefetches
            while not trainer.done:
                trainer.advance()
            assert trainer.progress.updates > 50
            return trainer.learner.policy_weights()

    torch.testing.assert_close(weights(True), weights(False), atol=0, rtol=0)


def test_the_encoder_is_loaded_at_its_pinned_commit(monkeypatch):
    pinned = pin_models(ellm.load_settings(overrides={"method": "everything"}))
    assert len(pinned.reward.revision) == 40
    monkeypatch.setattr("sentence_transformers.SentenceTransformer", lambda _, **given: given)
    assert SentenceEncoder(pinned.reward)._model["revision"] == pinned.reward.revision
    assert ellm.load_settings(pinned, overrides={"reward.encoder": "b"}).reward.revision is None


def test_the_doctor_asks_a_real_model_one_question(tmp_path, capsys):
    download(SMALL_MODEL)
    given = {"llm.model": SMALL_MODEL, "llm.dtype": "float32", "cache.dir": tmp_path}
    assert main(["doctor", *assignments(given)]) == 0
    shown = capsys.readouterr().out
    assert "on transformers, 0.3 GB in float32" in shown
    assert "It answered" in shown


def test_the_doctor_names_each_thing_that_would_fail(llm_server, capsys):
    llm_server.script = [401]
    broken = {"cache.url": f"redis://127.0.0.1:{free_port()}", "learner.replay_size": 10**12}
    assert main(["doctor", "--json", *assignments(llm_server.settings | broken)]) == 1
    checks = json.loads(capsys.readouterr().out)["checks"]
    failed = {each["name"]: each["detail"] for each in checks if not each["ok"]}
    assert [*failed] == ["Memory", "Cache", "LLM"]
    assert "ELLM_API_KEY" in failed["LLM"]
