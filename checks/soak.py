"""Two replicas behind nginx, on PostgreSQL, under mixed calls while they are killed and it is restarted.

    python -m checks.soak [--seconds 300] [--clients 64] [--kills 20] [--restarts 2] [--seed 1]

It passes when every acknowledged write is there, no file is torn, history agrees with the files and
`carrel doctor` is clean after `--fix`. It needs nginx and PostgreSQL's server, and talks to 127.0.0.1 only.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx

from checks.load import Client, make_clients
from tests.support.postgres import Postgres
from tests.support.replicas import Replicas
from tests.support.server import CARREL


def soak(
    folder: Path, *, seconds: float, clients: int, kills: int, restarts: int, seed: int
) -> dict[str, Any]:
    """What happened. Its `faults` are empty if all held."""
    postgres = Postgres(durable=True)
    try:
        env = {"CARREL_DATA_DIR": str(folder / "data"), "CARREL_DATABASE_URL": postgres.new_database()}
        with Replicas(env, folder) as service:
            token = (folder / "data" / "admin.token").read_text().strip()
            limits = httpx.Limits(max_connections=None, max_keepalive_connections=clients)
            with httpx.Client(base_url=service.url, timeout=120, limits=limits) as http:
                crowd, stop = make_clients(http, token, clients, seed), threading.Event()
                with ThreadPoolExecutor(clients) as pool:
                    running = [pool.submit(client.run, stop) for client in crowd]
                    try:
                        _disturb(service, postgres, seconds, ["kill"] * kills + ["restart"] * restarts, seed)
                    finally:
                        stop.set()
                    for each in running:
                        each.result()
                service.wait_until_ready()
                return _judge(env, crowd)
    finally:
        postgres.close()


def _disturb(service: Replicas, postgres: Postgres, seconds: float, blows: list[str], seed: int) -> None:
    chance = random.Random(seed)
    started = time.monotonic()
    modes = ["fast", "immediate"]
    chance.shuffle(blows)
    pause = seconds / (len(blows) + 1)
    for number, blow in enumerate(blows, 1):
        time.sleep(max(pause / 4, started + pause * number - time.monotonic()))
        if blow == "kill":
            chance.choice(service.replicas).kill()
        else:
            modes.reverse()
            postgres.stop(modes[0])  # `immediate` is a crash, with recovery at the next start
            time.sleep(min(2, pause / 2))
            postgres.start()
        service.wait_until_ready()
    time.sleep(max(pause, started + seconds - time.monotonic()))


def _judge(env: dict[str, str], crowd: list[Client]) -> dict[str, Any]:
    faults = [fault for client in crowd for fault in (*client.faults, *client.check_files())]
    fixing, after = _doctor(env, "--fix"), _doctor(env)
    faults += [f"The doctor still finds {finding}" for finding in after["findings"]]
    faults += [fault for client in crowd for fault in (*client.check_files(), *client.check_history())]
    return {
        "answers": dict(sum((client.answers for client in crowd), Counter())),
        "acknowledged_changes": sum(client.acknowledged for client in crowd),
        "doctor_fixed": dict(Counter(finding["kind"] for finding in fixing["findings"])),
        "faults": faults,
    }


def _doctor(env: dict[str, str], *options: str) -> Any:
    command = [*CARREL, "doctor", "--json", *options]
    return json.loads(subprocess.run(command, env={**os.environ, **env}, stdout=subprocess.PIPE).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name, default in {"seconds": 300, "clients": 64, "kills": 20, "restarts": 2, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = vars(parser.parse_args())
    with tempfile.TemporaryDirectory(prefix="carrel-soak-") as folder:
        result = soak(Path(folder), **options)
    print(json.dumps(result, indent=2))
    sys.exit(1 if result["faults"] else 0)


if __name__ == "__main__":
    main()
