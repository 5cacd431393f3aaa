"""No container is started: the files are rendered, then held against the real command line and settings."""

import json
import os
import re
import shlex
import tomllib
from pathlib import Path
from unittest import mock

import pytest
import typer
import yaml

from streams.cli.main import app
from streams.guardrail.service import Guardrail
from streams.kafka.worker import Worker
from streams.runtime.server import OPEN_PATHS
from streams.settings import PREFIX, load_settings
from tests.deploy.files import ALERTMANAGER, DEPLOY, ROOT, RULES, load, run

SECRETS = dict.fromkeys(("SAE_MONITOR_API_KEY", "SAE_MONITOR_ID_KEY", "GRAFANA_PASSWORD"), "for-a-test" * 4)


def parse(arguments):
    """Raises on an unknown command or flag."""
    name, *rest = arguments
    return typer.main.get_command(app).commands[name].make_context(name, rest).params


def settings_of(variables):
    """Raises on an unknown variable or a bad value."""
    with mock.patch.dict(os.environ, {key: value for key, value in variables.items() if PREFIX in key}):
        return load_settings()


def stage(name):
    """The Dockerfile's instructions for a target, with those of the stages that it starts from."""
    text = re.sub(r"^#.*\n|\\\n", "", (DEPLOY / "Dockerfile").read_text(), flags=re.MULTILINE)
    parent, body = re.search(rf"^FROM (\S+) AS {name}\n(.*?)(?=^FROM|\Z)", text, re.M | re.S).groups()
    own = [line.split(None, 1) for line in body.splitlines() if line]
    return own if parent.startswith("$") else stage(parent) + own


def image_variables(image):
    lines = [value for key, value in stage(image.removeprefix("sae-monitor:")) if key == "ENV"]
    return dict(pair.split("=", 1) for line in lines for pair in shlex.split(line))


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_an_image_runs_the_worker_without_root_or_a_built_in_key(target):
    last = dict(stage(target))
    assert last["USER"] == "10001:10001"
    assert (
        json.loads(last["ENTRYPOINT"])[0]
        in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    )
    parse(json.loads(last["CMD"]))
    settings = settings_of(image_variables(target))
    assert "port" in settings.model_fields_set  # or each command would take its own default
    assert (settings.host, settings.port, settings.api_key) == ("0.0.0.0", int(last["EXPOSE"]), None)
    assert f"--from=build-{target} " in last["COPY"]


def test_only_the_cuda_image_has_a_compiler_and_cuda_wheels():
    for target in ("cpu", "cuda"):
        assert ("gcc" in str(stage(target))) == (target == "cuda")
        assert ("--torch-backend cpu" in str(stage(f"build-{target}"))) == (target == "cpu")


def test_the_build_context_holds_what_the_wheel_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    kept = set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert kept == {"pyproject.toml", "LICENSE", project["project"]["readme"], *packages}


def test_the_cuda_image_finds_the_driver_where_gke_mounts_it():
    assert "/usr/local/nvidia/lib64" in image_variables("cuda")["LD_LIBRARY_PATH"].split(":")


def compose(*files, secrets=SECRETS, status=0, profile="samples"):
    flags = [f"--profile={profile}", *(f"--file={DEPLOY / name}" for name in ("compose.yaml", *files))]
    command = ("docker-compose", f"--env-file={os.devnull}", *flags, "config", "--format=json")
    return run(*command, status=status, env={"PATH": os.environ["PATH"], **secrets})


@pytest.fixture(scope="module", params=[(), ("compose.gpu.yaml",)], ids=["cpu", "gpu"])
def services(request):
    return json.loads(compose(*request.param))["services"]


def on_host(service, path):
    """The file that a container sees at `path`."""
    binds = (volume for volume in service["volumes"] if volume["type"] == "bind")
    (bind,) = (each for each in binds if Path(path).is_relative_to(each["target"]))
    return Path(bind["source"], Path(path).relative_to(bind["target"]))


@pytest.mark.parametrize("missing", SECRETS)
def test_compose_has_no_default_secret(missing):
    assert missing in compose(secrets={key: SECRETS[key] for key in SECRETS if key != missing}, status=1)


def test_compose_sends_sample_traffic_only_when_asked(services):
    usual = json.loads(compose(profile=""))["services"]
    samples = {name for name, each in services.items() if "replay" in (each.get("command") or [])}
    assert samples and services.keys() - usual.keys() == samples


def test_compose_publishes_only_on_loopback(services):
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", [])} == {"127.0.0.1"}


def test_compose_uses_commands_and_settings_that_exist(services):
    ours = [each for each in services.values() if each["image"].startswith("sae-monitor:")]
    built = {each["image"]: each["build"]["target"] for each in ours if "build" in each}
    for service in ours:
        assert service["image"] == f"sae-monitor:{built[service['image']]}"
        if service.get("entrypoint"):
            assert on_host(service, service["entrypoint"][1]).is_file()
            continue
        if file := parse(service["command"]).get("file"):
            assert on_host(service, file).is_file()
        settings = settings_of(image_variables(service["image"]) | service["environment"])
        assert settings.api_key and settings.id_key
        assert f"//{settings.brokers}," in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]


def test_compose_keeps_the_model_cache_and_the_review_database(services):
    for service in (services[name] for name in ("worker", "review", "serve-1", "serve-2")):
        kept = [volume["target"] for volume in service["volumes"] if volume["type"] == "volume"]
        assert_kept(service["image"], kept)


def test_compose_s_guardrails_share_a_name_that_is_scraped_and_no_outbox(services):
    replicas = [each for each in services.values() if each.get("command") == ["serve"]]
    jobs = {job["job_name"]: job for job in load(DEPLOY / "prometheus/prometheus.yml")["scrape_configs"]}
    (lookup,) = jobs["sae-monitor-guardrail"]["dns_sd_configs"]
    assert [each["networks"]["default"]["aliases"] for each in replicas] == [lookup["names"]] * 2
    assert all(int(each["stop_grace_period"].rstrip("s")) > Guardrail.shutdown_limit for each in replicas)
    volumes = [volume for each in (*replicas, services["review"]) for volume in each["volumes"]]
    assert len({volume["source"] for volume in volumes if volume["target"] == "/data"}) == 3


def assert_kept(image, folders):
    variables = image_variables(image)
    for name in ("HF_HOME", "SAE_MONITOR_HOME"):
        assert any(Path(variables[name]).is_relative_to(folder) for folder in folders)


def test_the_services_find_each_other(services):
    def config(name):
        return load(on_host(services[name], services[name]["command"][0].removeprefix("--config.file=")))

    def address(name):
        return f"{name}:{services[name]['ports'][0]['target']}"

    prometheus, grafana = config("prometheus"), services["grafana"]
    (lookup,) = prometheus["scrape_configs"][0]["dns_sd_configs"]
    assert services[lookup["names"][0]]["command"] == ["worker"]
    assert lookup["port"] == int(image_variables("cpu")["SAE_MONITOR_PORT"])
    assert prometheus["alerting"]["alertmanagers"][0]["static_configs"][0]["targets"] == [
        address("alertmanager")
    ]
    assert config("alertmanager") == load(ALERTMANAGER)
    assert f"//receiver:{services['receiver']['entrypoint'][-1]}/" in ALERTMANAGER.read_text()
    provisioning = on_host(grafana, "/etc/grafana/provisioning")
    (source,) = load(provisioning / "datasources/prometheus.yaml")["datasources"]
    assert source["url"] == f"http://{address('prometheus')}"
    (provider,) = load(provisioning / "dashboards/sae-monitor.yaml")["providers"]
    home = on_host(grafana, grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert home in on_host(grafana, provider["options"]["path"]).iterdir()


def build(folder):
    found = yaml.safe_load_all(run("kustomize", "build", folder))
    return {(each["kind"], each["metadata"]["name"]): each for each in found}


@pytest.mark.parametrize("folder", ["base", "overlays/cpu", "overlays/gpu"])
@pytest.mark.parametrize("name", ["sae-monitor-worker", "sae-monitor-serve", "sae-monitor-review"])
def test_a_pod_would_start_and_keep_its_files(folder, name):
    resources = build(DEPLOY / "kubernetes" / folder)
    assert "Secret" not in {kind for kind, _ in resources}
    spec = resources["StatefulSet", name]["spec"]
    pod = spec["template"]["spec"]
    (container,) = pod["containers"]
    parse(container["args"])
    variables = resources["ConfigMap", container["envFrom"][0]["configMapRef"]["name"]]["data"]
    settings = settings_of(image_variables(container["image"]) | variables)
    assert {each["name"] for each in container["env"]} >= {"SAE_MONITOR_ID_KEY", "OMP_NUM_THREADS"}
    assert container["ports"] == [{"name": "http", "containerPort": settings.port}]
    assert pod["enableServiceLinks"] is False and pod["securityContext"]["runAsNonRoot"]
    assert pod["terminationGracePeriodSeconds"] > max(Worker.shutdown_limit, Guardrail.shutdown_limit + 5)
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert container[probe]["httpGet"]["path"] in OPEN_PATHS
    assert (settings.device == "cuda") == ("nvidia.com/gpu" in container["resources"]["limits"])
    assert (settings.device == "cuda") == ((folder, name) == ("overlays/gpu", "sae-monitor-worker"))
    claim = spec["volumeClaimTemplates"][0]["metadata"]["name"]
    assert_kept(container["image"], [m["mountPath"] for m in container["volumeMounts"] if m["name"] == claim])
    assert resources["Service", name]["spec"]["selector"] == spec["template"]["metadata"]["labels"]


@pytest.mark.parametrize("overlay", ["cpu", "gpu"])
def test_keda_and_prometheus_find_the_workers(overlay):
    resources = build(DEPLOY / "kubernetes/overlays" / overlay)
    scaler = resources["ScaledObject", "sae-monitor-worker"]["spec"]
    workers = resources[scaler["scaleTargetRef"]["kind"], scaler["scaleTargetRef"]["name"]]["spec"]
    assert "replicas" not in workers  # each apply would undo KEDA's choice
    assert 1 <= scaler["minReplicaCount"] <= scaler["maxReplicaCount"] == parse(["topics"])["partitions"]
    (variables,) = (each["data"] for (kind, _), each in resources.items() if kind == "ConfigMap")
    trigger = scaler["triggers"][0]["metadata"]
    assert {trigger["bootstrapServersFromEnv"], trigger["consumerGroupFromEnv"]} <= set(variables)
    assert trigger["offsetResetPolicy"] == settings_of(variables).kafka.start_from
    scrape, labels = (
        resources["PodMonitor", "sae-monitor-worker"]["spec"],
        workers["template"]["metadata"]["labels"],
    )
    assert scrape["selector"]["matchLabels"] == labels and labels[scrape["jobLabel"]] == "sae-monitor"


def test_kubernetes_has_two_guardrails_that_are_scraped_as_such():
    resources = build(DEPLOY / "kubernetes/overlays/cpu")
    guardrails, scrape = (
        resources[kind, "sae-monitor-serve"]["spec"] for kind in ("StatefulSet", "PodMonitor")
    )
    assert guardrails["replicas"] == 2
    assert scrape["selector"]["matchLabels"] == guardrails["template"]["metadata"]["labels"]
    (relabel,) = scrape["podMetricsEndpoints"][0]["relabelings"]
    assert f'{relabel["targetLabel"]}="{relabel["replacement"]}"' in RULES.read_text()


def test_the_review_server_is_scraped_under_the_name_that_the_rules_know(services):
    resources = build(DEPLOY / "kubernetes/overlays/cpu")
    review, scrape = (resources[kind, "sae-monitor-review"]["spec"] for kind in ("StatefulSet", "PodMonitor"))
    assert scrape["selector"]["matchLabels"] == review["template"]["metadata"]["labels"]
    job = load(DEPLOY / "prometheus/prometheus.yml")["scrape_configs"][-1]
    assert services[job["dns_sd_configs"][0]["names"][0]]["command"] == ["review"]
    assert scrape["podMetricsEndpoints"][0]["relabelings"][0]["replacement"] == job["job_name"]
    assert f'job="{job["job_name"]}"' in RULES.read_text()


def test_the_manual_s_overlay_builds(tmp_path):
    text = re.search(r"```yaml\n(# deploy/kubernetes/.*?)```", (ROOT / "docs/operate.md").read_text(), re.S)[
        1
    ]
    shipped = os.path.relpath(DEPLOY / "kubernetes/overlays/cpu", tmp_path)
    (tmp_path / "kustomization.yaml").write_text(text.replace("../cpu", shipped))
    resources = build(tmp_path)
    (container,) = resources["StatefulSet", "sae-monitor-worker"]["spec"]["template"]["spec"]["containers"]
    variables = resources["ConfigMap", container["envFrom"][0]["configMapRef"]["name"]]["data"]
    assert container["image"] == "registry.example.com/sae-monitor:cpu"
    assert settings_of(variables).brokers == "kafka-1.example.com:9092"
