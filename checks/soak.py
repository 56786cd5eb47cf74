"""Two replicas behind nginx, on PostgreSQL, under mixed calls while they are killed and it is restarted.

    python -m checks.soak [--seconds 300] [--clients 64] [--kills 20] [--restarts 2] [--seed 1]
                          [--sqlite | --gluster BRICKS]

It passes when every acknowledged write is there, no file is torn, every fork, undo and script did all of its work or
none, history agrees with the files, `carrel doctor` is clean after `--fix`, and a webhook receiver that refuses some
posts has got every change, in order for each workspace. It needs nginx and, without `--sqlite`, PostgreSQL's server.
It talks to 127.0.0.1 only.

With `--gluster`, each replica has its own mount of one GlusterFS volume, and reaches PostgreSQL through PgBouncer. That
needs both programs, FUSE and root.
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
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import httpx

from checks.load import Client, make_clients
from checks.load_history import HistoryClient
from tests.support import gluster
from tests.support.pgbouncer import PgBouncer
from tests.support.postgres import Postgres
from tests.support.receiver import Receiver
from tests.support.replicas import Replicas
from tests.support.server import CARREL, wait_until

_REFUSED = 0.05  # the share of posts that the receiver refuses


def soak_on_gluster(folder: Path, *, bricks: int, **options: Any) -> dict[str, Any]:
    """`soak` on two mounts of a volume that has a copy on each brick. Call it through `gluster.in_namespaces`."""
    cluster = gluster.Gluster(folder / "gluster")
    volume = cluster.new_volume(bricks=bricks, replicated=bricks > 1)
    return soak(folder, mounts=[cluster.mount(volume), cluster.mount(volume)], **options)


def soak(
    folder: Path,
    *,
    seconds: float,
    clients: int,
    kills: int,
    restarts: int,
    seed: int,
    sqlite: bool = False,
    mounts: Sequence[Path] = (),
    least_changes: int = 0,
) -> dict[str, Any]:
    """What happened. Its `faults` are empty if all held. With a mount for each replica, PgBouncer is used too.

    On a slow machine it goes on past its `seconds`, until `least_changes` have been acknowledged.
    """
    data_dirs = [place / "data" for place in mounts or (folder, folder)]
    chance = random.Random(seed)
    with ExitStack() as stack:
        receiver = stack.enter_context(Receiver(lambda message: 503 if chance.random() < _REFUSED else 204))
        env = {"CARREL_DATA_DIR": str(data_dirs[0]), **receiver.env}
        blows = ["kill"] * kills
        postgres = None
        if not sqlite:
            postgres = stack.enter_context(closing(Postgres(durable=True)))
            url = postgres.new_database()
            if mounts:
                url = stack.enter_context(PgBouncer(postgres)).url_for(url)
            env["CARREL_DATABASE_URL"] = url
            blows += ["restart"] * restarts
        with Replicas(env, folder, data_dirs) as service:
            token = (data_dirs[0] / "admin.token").read_text().strip()
            limits = httpx.Limits(max_connections=None, max_keepalive_connections=clients)
            with httpx.Client(base_url=service.url, timeout=120, limits=limits) as http:
                crowd, stop = make_clients(http, token, clients, seed, HistoryClient), threading.Event()
                with ThreadPoolExecutor(clients) as pool:
                    running = [pool.submit(client.run, stop) for client in crowd]
                    try:
                        _disturb(service, postgres, seconds, blows, seed)
                        wait_until(lambda: sum(client.acknowledged for client in crowd) >= least_changes, 120)
                    finally:
                        stop.set()
                    for each in running:
                        each.result()
                service.wait_until_ready()
                result = _judge(env, crowd)
                webhook, faults = _judge_webhook(http, token, crowd, receiver)
                return {**result, "webhook": webhook, "faults": result["faults"] + faults}


def _disturb(
    service: Replicas, postgres: Postgres | None, seconds: float, blows: list[str], seed: int
) -> None:
    chance = random.Random(seed)
    started = time.monotonic()
    modes = ["fast", "immediate"]
    chance.shuffle(blows)
    pause = seconds / (len(blows) + 1)
    for number, blow in enumerate(blows, 1):
        time.sleep(max(pause / 4, started + pause * number - time.monotonic()))
        if blow == "kill":
            chance.choice(service.replicas).kill()
        elif postgres:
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
        "among_them": dict(sum((client.done for client in crowd), Counter())),
        "doctor_fixed": dict(Counter(finding["kind"] for finding in fixing["findings"])),
        "faults": faults,
    }


def _judge_webhook(
    http: httpx.Client, token: str, crowd: list[Client], receiver: Receiver
) -> tuple[dict[str, int], list[str]]:
    """Wait for the last deliveries, and compare what the receiver has with each workspace's history."""
    as_admin = {"Authorization": f"Bearer {token}"}
    wait_until(
        lambda: "carrel_webhook_waiting_changes 0.0" in http.get("/metrics", headers=as_admin).text, 120
    )
    faults = [f"{receiver.forgeries} posts had a wrong signature"] if receiver.forgeries else []
    delivered = 0
    for workspace_id, history in {client.workspace_id: client.changes() for client in crowd}.items():
        received = receiver.changes(workspace_id)
        for change in received:
            del change["session_external_id"]
        delivered += len(received)
        if received != history:
            faults.append(
                f"The receiver's {len(received)} changes are not the {len(history)} of {workspace_id}"
            )
    accepted = [message_id for message_id, _, status in receiver.tries if status < 300]
    counts = {
        "changes": delivered,
        "posts": len(receiver.tries),
        "refused": len(receiver.tries) - len(accepted),
        "repeated": len(accepted) - len(set(accepted)),
    }
    return counts, faults


def _doctor(env: dict[str, str], *options: str) -> Any:
    command = [*CARREL, "doctor", "--json", *options]
    return json.loads(subprocess.run(command, env={**os.environ, **env}, stdout=subprocess.PIPE).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name, default in {"seconds": 300, "clients": 64, "kills": 20, "restarts": 2, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--sqlite", action="store_true", help="Use SQLite, which is never restarted.")
    either.add_argument(
        "--gluster", type=int, choices=(1, 3), metavar="BRICKS", help="Use GlusterFS, with 1 or 3."
    )
    options = vars(parser.parse_args())
    bricks = options.pop("gluster")
    if bricks and (reason := gluster.why_not_possible()):
        sys.exit(reason)
    with tempfile.TemporaryDirectory(prefix="carrel-soak-") as folder:
        if bricks:
            from checks.soak import soak_on_gluster  # the new process cannot find it in `__main__`

            result = gluster.in_namespaces(soak_on_gluster, Path(folder), bricks=bricks, **options)
        else:
            result = soak(Path(folder), **options)
    print(json.dumps(result, indent=2))
    sys.exit(1 if result["faults"] else 0)


if __name__ == "__main__":
    main()
