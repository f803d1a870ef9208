"""W&B, by reading the offline records back, and against a stand-in on loopback."""

import json
import os
import re
import shlex
import socket
import sys
from pathlib import Path
from unittest import mock

import pytest
from commands import wait_for

from infogap.report.__main__ import main
from infogap.report.tracking import Tracker, contents
from infogap.report.tracking.client import load_wandb
from infogap.report.tracking.wandb_runs import wandb_feed
from infogap.store.results import read_rows
from tests.report.synthetic import make_sweep, plausible
from tests.report.wandb_service import read_runs, serving

SMALL = {"lambdas": [1e-3, 1e-2], "seeds": [0]}


@pytest.fixture(autouse=True)
def service(tmp_path_factory, monkeypatch):
    """The only host that the client knows of. It has no key for it unless a test gives one."""
    home = tmp_path_factory.mktemp("home")
    for name in ("API_KEY", "IDENTITY_TOKEN_FILE", "MODE", "ENTITY", "PROJECT"):
        monkeypatch.delenv(f"WANDB_{name}", raising=False)
    for name in ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR", "WANDB_DIR"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.setenv("NETRC", str(home / "netrc"))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("WANDB_SILENT", "true")
    monkeypatch.setattr(contents, "MAIN_CHARTS", ("gap_against_n",))
    monkeypatch.setenv("WANDB_X_GRAPHQL_RETRY_MAX", "1")
    monkeypatch.setenv("WANDB_X_FILE_STREAM_TRANSMIT_INTERVAL", "1")
    with serving() as server:
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        yield server
        load_wandb().teardown()


@pytest.fixture
def key(monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", "k" * 40)


@pytest.fixture
def feed(monkeypatch):
    """Makes what `Tracker` runs in a process of its own, and puts the environment back after."""

    def new(folder, project="study", entity=None):
        load_wandb().teardown()
        return wandb_feed(folder, project, entity)

    with mock.patch.dict(os.environ):
        yield new


def one_job(path, **settings):
    return make_sweep(path, lambdas=[0.1], seeds=[0], **{"shifts": ["clean"]} | settings)


def job_id(service):
    return [name for name in service.runs if name.startswith("job-")][-1]


def test_without_a_key_every_job_is_logged_offline(tmp_path, service, capfd, feed):
    def results(settings):
        return "cannot read /secret/scan.png" if settings["lambda"] == 1e-2 else plausible(settings)

    folder = make_sweep(tmp_path / "my sweep", results, encoders=["rbm"], epochs=300, **SMALL)
    lines = feed(folder, entity="lab").finish()
    assert "3 runs logged offline, because there is no API key" in lines[0]
    assert shlex.split(lines[1])[-3:] == ["wandb", "sync", str(folder.path / "wandb")]
    assert (service.requests, *capfd.readouterr()) == ([], "", "")

    runs = {run["run"].display_name: run for run in read_runs(folder.path)}
    (where,) = {(r["run"].project, r["run"].entity, r["run"].run_group) for r in runs.values()}
    assert where[:2] == ("study", "lab")
    good, failed = runs["rbm digits λ=0.001 seed=0"], runs["rbm digits λ=0.01 seed=0"]
    row = read_rows([folder])[1]
    assert (good["config"]["lambda"], good["config"]["gap_n"]) == (1e-3, 100)
    assert good["summary"]["rotate_translate/gap_quantile"] == row.measures["gap_quantile"]
    for stage, name in (("rbm", "reconstruction_error"), ("train", "kl")):
        logged = [step[f"{stage}/{name}"] for step in good["history"] if f"{stage}/epoch" in step]
        assert logged == row.job.curves()[stage][name]
    assert (good["exit_code"], failed["exit_code"], failed["summary"]["status"]) == (0, 1, "failed")

    media = runs["summary"]["path"].parent / "files" / "media"
    sent = json.loads(next(media.glob("table/results*")).read_text())
    assert sent["data"][1][sent["columns"].index("risk")] == row.measures["risk"]
    assert len(sent["data"]) == 4
    assert len(list(media.glob("images/charts/gap_against_n*.png"))) == 1
    for path in [*(run["path"] for run in runs.values()), *media.glob("table/*")]:
        assert not any(word in path.read_bytes() for word in (b"secret", b"someone", b"patient"))
    assert {run["run"].host for run in runs.values()} == {""}


def test_sending_again_adds_new_rows_and_no_runs(tmp_path, service, key, feed):
    folder = make_sweep(tmp_path, shifts=["clean"], **SMALL)
    tracker = Tracker(folder, "study")
    for job in folder.jobs() * 2:
        tracker.send_job(job)
    assert "the runs are in the project study" in tracker.finish()[0]
    first, requests = set(service.runs), len(service.requests)
    assert len(first) == 3
    assert "the runs are in the project study" in feed(folder).finish()[0]
    assert len(service.requests) == requests

    make_sweep(tmp_path, shifts=["clean", "noise:0.1"], **SMALL)
    feed(folder).finish()
    assert set(service.runs) == first
    assert [epoch for epoch, _ in service.curve(job_id(service), "train/kl")] == [*range(1, 11)]
    assert sum("noise_0_1/risk" in summary for summary in service.summaries.values()) == 2
    sent = b"".join(body for _, body in service.requests)
    private = (tmp_path, Path.cwd(), sys.prefix, "someone", "patient", f'"{socket.gethostname()}"')
    assert [text for text in private if str(text).encode() in sent] == []


@pytest.mark.filterwarnings("ignore::pydantic.PydanticDeprecatedSince20")  # wandb-workspaces'
def test_a_rate_limit_ends_in_a_command_that_sends_later(tmp_path, service, key, monkeypatch, feed):
    folder = make_sweep(tmp_path, **SMALL)
    service.refusal = 429
    monkeypatch.setattr("infogap.report.tracking.feed._MOST_ERRORS_RUNNING", 1)
    lines = (refused := feed(folder)).finish()
    assert "W&B failed" in lines[0]
    assert "429" in lines[0]
    assert not refused.succeeded

    service.refusal = None
    monkeypatch.setattr("infogap.report.build.plan_figures", lambda families: [])
    assert main([*shlex.split(lines[1].partition("infogap.report")[2]), "--workspace"]) == 0
    assert len(service.summaries) == 3

    (view,) = service.views
    assert (view["entityName"], view["projectName"]) == ("team", "study")
    layout = json.loads(view["spec"])["section"]
    assert next(iter(service.runs.values()))["groupName"] in json.dumps(layout["runSets"])
    assert layout["settings"]["maxRuns"] == len(service.runs)
    sections = layout["panelBankConfig"]["sections"][1:-1]
    assert [s["name"] for s in sections] == [
        "vae · digits · clean",
        "vae · digits · rotate_translate",
    ]
    logged = {f"summary:{name}" for summary in service.summaries.values() for name in summary}
    assert {panel["config"]["yAxis"] for s in sections for panel in s["panels"]} <= logged


def test_a_run_whose_metrics_were_refused_does_not_count_as_sent(tmp_path, service, key, feed):
    service.refusal, service.refused = 400, "/file_stream"
    lines = feed(folder := one_job(tmp_path)).finish()
    assert len(service.runs) == 2
    assert "did not take all of a run" in lines[0]
    service.refusal = None
    assert "the runs are in" in feed(folder).finish()[0]
    assert len(service.curve(job_id(service), "train/kl")) == 10


def test_a_slow_upload_is_waited_for(tmp_path, service, key, feed, monkeypatch):
    monkeypatch.setattr("infogap.report.tracking.feed.PATIENCE", 0.01)
    service.delay = 0.2
    assert "the runs are in" in feed(one_job(tmp_path)).finish()[0]
    assert len(service.summaries) == 2


def test_a_live_run_grows_and_another_sweep_continues_it(tmp_path, service, key, feed):
    (job,) = (folder := one_job(tmp_path, results=lambda settings: None)).jobs()
    for epochs in ([1, 2, 3], [1, 2]):  # the second sweep starts from an earlier checkpoint
        job.write_curves_so_far({"train": {"epoch": epochs, "cross_entropy": [7.0] * len(epochs)}})
        live = feed(folder)
        assert live.update([], [job])
        wait_for(lambda: len(service.curve(job_id(service), "train/cross_entropy")) == 3)
        live.cut_short()
    assert service.exit_codes == {job_id(service): 1}
    one_job(tmp_path)
    feed(folder).finish()
    whole, run = job.curves()["train"], job_id(service)
    expected = [7.0] * 3 + whole["cross_entropy"][3:]
    assert service.curve(run, "train/cross_entropy") == [*enumerate(expected, 1)]
    assert service.curve(run, "train/kl") == [*enumerate(whole["kl"], 1)]
    assert (len(service.runs), service.exit_codes[run]) == (2, 0)


def test_a_live_run_catches_up_after_an_outage(tmp_path, service, key, feed):
    (job,) = (folder := one_job(tmp_path, results=lambda settings: None)).jobs()
    job.write_curves_so_far({"train": {"epoch": [1, 2], "kl": [7.0, 6.0]}})
    live = feed(folder)
    service.refusal, service.refused = 400, "/file_stream"
    wait_for(lambda: not live.update([], [job]))
    service.refusal = None
    wait_for(lambda: live.update([], [job]) and service.curve(job_id(service), "train/kl"))
    live.cut_short()
    assert service.curve(job_id(service), "train/kl") == [(1, 7), (2, 6)]


def test_a_run_that_was_deleted_on_the_service_gets_a_new_id(tmp_path, service, key, feed):
    feed(folder := one_job(tmp_path)).finish()
    service.deleted, service.runs = set(service.runs), {}
    for shifts in (["noise:0.1"], ["noise:0.2"]):
        one_job(tmp_path, shifts=shifts)
        assert "the runs are in" in feed(folder).finish()[0]
        assert len(service.runs) == 2
    assert len(service.curve(job_id(service), "train/kl")) == 10


def test_an_agents_variables_give_the_project_and_no_more(
    tmp_path, service, key, monkeypatch, feed
):
    given = {"PROJECT": "theirs", "RUN_ID": "one", "SWEEP_ID": "sweep", "RESUME": "must"}
    for name, value in given.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config-defaults.yaml").write_text("token: {value: secret}")
    assert "in the project theirs" in feed(one_job(tmp_path / "out"), None).finish()[0]
    assert [(it["project"], it.get("sweep")) for it in service.runs.values()] == [
        ("theirs", None)
    ] * 2
    assert not any(b"secret" in body for _, body in service.requests)


def test_keys_are_names_that_the_service_can_sort_by(tmp_path):
    rows = read_rows([one_job(tmp_path, datasets=["2024.csv"], shifts=["3T", "数", "据"])])
    run = contents.job_run(rows)
    parts = {part for name in run.config | run.summary for part in name.split("/")}
    assert all(re.fullmatch("[A-Za-z][A-Za-z0-9_]*", part) for part in parts)
    assert {"n3T", "u6570", "n2024_csv__vae__3T"} <= parts


def test_offline_mode_wins_over_a_key(tmp_path, service, key, monkeypatch, feed):
    monkeypatch.setenv("WANDB_MODE", "offline")
    lines = feed(make_sweep(tmp_path, lambda settings: "diverged", **SMALL)).finish()
    assert "its mode is offline" in lines[0]
    assert service.requests == []


@pytest.mark.parametrize(
    ("client", "said"),
    [
        ("raise RuntimeError('no helper process')", "no helper process"),
        ("import os; os._exit(1)", "the client's process has ended"),
    ],
)
def test_a_broken_client_raises_nothing(tmp_path, monkeypatch, client, said):
    (tmp_path / "wandb.py").write_text(client)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    folder = make_sweep(tmp_path, **SMALL)
    tracker = Tracker(folder, "study")
    tracker.send_job(folder.jobs()[0])
    lines = tracker.finish()
    assert lines[0] == f"W&B failed: {said}"
    assert "--wandb" in lines[1]
    assert not tracker.succeeded


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # the client leaves its config files open
def test_the_users_own_run_and_config_stay_apart_from_ours(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("config-defaults.yaml", "more.yaml"):
        (tmp_path / name).write_text(f"{name[:4]}_token: {{value: secret}}")
    monkeypatch.setenv("WANDB_SWEEP_PARAM_PATH", "more.yaml")
    monkeypatch.setenv("WANDB_SWEEP_ID", "theirs")
    quiet = {"x_disable_stats": True, "x_disable_meta": True, "x_disable_machine_info": True}
    own = load_wandb().init(mode="offline", dir=tmp_path / "own", settings=quiet)
    assert own.config["conf_token"] == own.config["more_token"] == "secret"
    folder = make_sweep(tmp_path / "out", lambda settings: "diverged", lambdas=[0], seeds=[0])
    environment = dict(os.environ)
    assert "2 runs logged offline" in Tracker(folder, "study").finish()[0]
    assert dict(os.environ) == environment
    for run in read_runs(folder.path):
        assert (run["run"].project, run["run"].sweep_id) == ("study", "")
        assert b"secret" not in run["path"].read_bytes()
    own.log({"later": 1})
    own.finish()
    assert read_runs(tmp_path / "own")[0]["history"][0]["later"] == 1


def test_runs_follow_a_new_entity_and_a_new_server(tmp_path, service, key, monkeypatch, feed):
    folder = make_sweep(tmp_path, lambda settings: "diverged", lambdas=[0], seeds=[0])
    monkeypatch.setenv("WANDB_ENTITY", "first")
    assert f"project first/study at {service.url}" in feed(folder).finish()[0]
    service.runs.clear()
    monkeypatch.setenv("WANDB_ENTITY", "second")
    assert main([str(tmp_path), "--wandb"]) == 0
    assert [(it["entity"], it["project"]) for it in service.runs.values()] == [
        ("second", "study")
    ] * 2
    with serving() as other:
        monkeypatch.setenv("WANDB_BASE_URL", other.url)
        assert f"project second/study at {other.url}" in feed(folder).finish()[0]
    assert set(other.runs) == set(service.runs)


PATHS = ["/secret/a", "~/secret", "~secret/a", "../secret", "secret/a.ckpt", r"C:\secret"]
PATHS += ["s3://secret/a", "--from=/secret", r"\\secret\a", "$HOME/secret"]


@pytest.mark.parametrize("path", PATHS)
def test_no_path_is_in_a_run_however_deep_it_lies(tmp_path, path):
    def settings(tail):
        callbacks = [{"monitor": "val/loss", "dirpath": "secret", "to": [[path], {path: tail}]}]
        more = {"module.weights": path, "trainer.log_dir": "secret", f"encoder.by.{path}": tail}
        return more | {"callbacks": json.dumps(callbacks), "optimizer.betas": "[0.9,0.99]"}

    more, shifts = [settings(1), settings(2)], ["clean", "mask:~/secret"]
    rows = read_rows([make_sweep(tmp_path, more=more, shifts=shifts, **SMALL)])
    job, summary = contents.job_run(rows[:2]), contents.summary_run(rows)
    assert "secret" not in repr([job, summary, summary.charts()])
    assert job.config["optimizer_betas"] == "[0.9,0.99]"
    assert json.loads(job.config["callbacks"])[0]["monitor"] == "val/loss"
    assert len(summary.tables["results"][1]) == len(rows)


def test_a_curve_may_have_any_columns_and_empty_cells(tmp_path):
    train = {"epoch": [1, 2], "val/loss": [None, 0.5], "lr-Adam.pg": [0.1], "best": ["/secret"] * 2}
    folder = make_sweep(tmp_path, lambda it: plausible(it) | {"curves": {"train": train}}, **SMALL)
    assert contents.job_run(read_rows([folder])[:1]).history() == [
        (1, {"train/lr_Adam_pg": 0.1}),
        (2, {"train/val_loss": 0.5}),
    ]


def test_shifts_whose_names_collide_keep_their_own_results(tmp_path):
    rows = read_rows([make_sweep(tmp_path, shifts=["a.b", "a:b", "a b"], lambdas=[0], seeds=[0])])
    risks = [v for name, v in contents.job_run(rows).summary.items() if name.endswith("/risk")]
    assert sorted(risks) == sorted(row.measures["risk"] for row in rows)
