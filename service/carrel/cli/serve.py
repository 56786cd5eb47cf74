"""The command `carrel serve`, which checks the data directory, greets a first run, and starts the service."""

import os
import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from carrel.cli.options import DataDirOption, command, examples, open_store
from carrel.cli.output import say

if TYPE_CHECKING:
    from carrel.store import Store

app = command()

_LOOPBACK_FOR_WILDCARD = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}
_WELCOME = """
This is the first run, so the user `admin` was made. Its token is in {token_file}

Open the web page. This link signs you in once, within {hours} hours:

  {link}

Or start a session for an agent:

  export CARREL_URL={url} CARREL_TOKEN=$(cat {token_file})
  curl -H "Authorization: Bearer $CARREL_TOKEN" $CARREL_URL/v1/sessions -d '{{"name": "First"}}'

{url}/docs lists every route. Ctrl+C stops the service.
"""
_NO_PASSWORD = """
No admin has a password yet. To sign in at {url}, choose "Use a token instead".
The first token was saved in {token_file}, and this makes another:

  carrel users token {admin} --data-dir {data_dir}
"""


@app.command(epilog=examples("carrel serve --port 8000 --workers 2"))
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on. 0 is any.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="The number of processes.")] = 1,
    data_dir: DataDirOption = None,
) -> None:
    """Run the service. The first run creates the user `admin` and saves its token."""
    from carrel.maintenance.volume import check_volume
    from carrel.server.supervisor import listen, run

    with listen(host, port) as listener:  # first, so that a busy port does not use up the first run
        with open_store(data_dir, create=True) as store:
            os.environ["CARREL_DATA_DIR"] = str(store.data.root)  # for the workers
            for warning in check_volume(store):
                say(f"Warning: {warning}")
            _, bound_port, *_ = listener.getsockname()  # which the system has chosen if `port` is 0
            _announce(store, _url(host, bound_port))
        run(listener, workers, store.settings.log_level)


def _url(host: str, port: int) -> str:
    """The URL at which this machine reaches the service."""
    host = _LOOPBACK_FOR_WILDCARD.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _announce(store: "Store", own_url: str) -> None:
    """Say where the service is. Create the admin on the first run, and say how to sign in until one has a password."""
    from carrel.accounts.first_run import create_first_admin
    from carrel.accounts.sign_in import LINK_HOURS, admin_without_password, sign_in_link_path

    admin = create_first_admin(store)
    say(f"Serving {store.data.root} at {own_url}")
    url = (store.settings.public_url or own_url).rstrip("/")
    token_file = shlex.quote(str(store.data.admin_token))
    if admin:
        link = url + sign_in_link_path(store, admin)
        say(_WELCOME.format(url=url, token_file=token_file, link=link, hours=LINK_HOURS))
    elif name := admin_without_password(store):
        data_dir = shlex.quote(str(store.data.root))
        say(_NO_PASSWORD.format(url=url, token_file=token_file, admin=shlex.quote(name), data_dir=data_dir))
