"""docker-compose.yml and the Dockerfile, as far as they can be checked with no Docker engine."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.needs import missing
from tests.support.replicas import NGINX_CONF

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")


@pytest.fixture
def config():
    program = shutil.which("docker-compose") or missing("docker-compose is not installed")

    def run(**env):
        command = [program, "--env-file", os.devnull, "config", "--format", "json"]
        return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)

    return run


def test_there_is_no_default_password(config):
    refused = config()
    assert refused.returncode != 0
    assert "Set POSTGRES_PASSWORD" in refused.stderr


def test_nginx_alone_is_published_and_names_the_two_replicas_which_share_a_volume(config):
    services = json.loads(config(POSTGRES_PASSWORD="p@ss/word").stdout)["services"]
    published = {name: service["ports"] for name, service in services.items() if "ports" in service}
    (port,) = published.pop("nginx")
    assert (published, port["host_ip"]) == ({}, "127.0.0.1")
    assert f"listen {port['target']};" in NGINX_CONF.read_text()
    assert services["nginx"]["volumes"][0]["source"] == str(NGINX_CONF)
    first, second = (services[name] for name in set(re.findall(r"server (\S+):8000", NGINX_CONF.read_text())))
    assert first["volumes"] == second["volumes"]
    assert first["environment"]["PGPASSWORD"] == services["postgres"]["environment"]["POSTGRES_PASSWORD"]


def test_the_image_does_not_run_as_root_and_is_sent_all_that_it_copies():
    assert re.findall(r"^USER (\d+)", DOCKERFILE, re.MULTILINE) == ["10001"]
    copied = {
        name
        for line in re.findall(r"^COPY (?!--)(.*)", DOCKERFILE, re.MULTILINE)
        for name in line.split()[:-1]
    }
    assert copied == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert all((ROOT / name).exists() for name in copied)


def test_the_health_check_follows_readiness(server, store):
    _, *arguments = json.loads(re.search(r"^HEALTHCHECK .*CMD (.*)", DOCKERFILE, re.MULTILINE)[1])
    check = [sys.executable, *(argument.replace("8000", str(server.port)) for argument in arguments)]
    assert subprocess.run(check).returncode == 0
    store.data.workspaces.rmdir()
    assert subprocess.run(check).returncode == 1
