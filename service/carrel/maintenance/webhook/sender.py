"""The webhook's sender. Every worker runs `send_webhooks` in a thread, and the one that holds a lock file sends.

It works in rounds. Each stores, in one commit, how the last tries ended and what the next will hold, and hands
those to a few threads. A workspace has one message under way at a time, which keeps its changes in order.
"""

import logging
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import httpx

from carrel import __version__, file_locks
from carrel.errors import CarrelError
from carrel.maintenance.webhook import positions
from carrel.maintenance.webhook.messages import Message, next_message
from carrel.maintenance.webhook.positions import Outcome, Position, Purge
from carrel.queues import BusyError
from carrel.settings import webhook_keys
from carrel.store import Store

log = logging.getLogger("carrel.webhook")

_ROUND_SECONDS = 0.25
_HURRIED_ROUND_SECONDS = 0.02
_TAKE_OVER_SECONDS = 1
_ANSWER_SECONDS = 15
_THREADS = 16
_MOST_UNDER_WAY = 128


def send_webhooks(store: Store, stopping: threading.Event) -> None:
    """Be the sender, whenever no other worker is, until `stopping` is set."""
    while not stopping.is_set():
        try:
            with file_locks.lock(store.lock_path("webhook"), 0):
                _send_until_stopped(store, stopping)
        except BusyError:
            pass
        except Exception:
            log.exception("The webhook's sender failed, and starts again.")
        stopping.wait(_TAKE_OVER_SECONDS)


def _send_until_stopped(store: Store, stopping: threading.Event) -> None:
    headers = {"user-agent": f"carrel/{__version__}"}
    with httpx.Client(headers=headers, timeout=_ANSWER_SECONDS) as http:
        sender = Sender(store, http)
        try:
            pause = 0.0
            while not stopping.wait(pause):
                try:
                    pause = sender.take_round()
                except CarrelError:  # the database is out of reach, which it has logged
                    pause = _TAKE_OVER_SECONDS
        finally:
            sender.close()


def _is_behind(position: Position | Purge) -> bool:
    """Whether more changes wait than its next message holds."""
    return isinstance(position, Position) and position.message_end < position.last_change


class Sender:
    """The tries that are under way. Only the holder of the lock may have one."""

    def __init__(self, store: Store, http: httpx.Client) -> None:
        self._db = store.db
        self._http = http
        self._url = str(store.settings.webhook_url)
        self._keys = webhook_keys(store.settings.webhook_secret or "")
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="webhook")
        self._under_way: dict[str, Future[Outcome]] = {}
        """By workspace, until the outcome is stored."""

    def take_round(self) -> float:
        """Store what has ended, and start what is due. Returns the seconds until the next round."""
        ended = [attempt.result() for attempt in self._under_way.values() if attempt.done()]
        room = _MOST_UNDER_WAY - len(self._under_way) + len(ended)
        starting = positions.due_positions(self._db, room, leaving_out=list(self._under_way))
        busy = [*self._under_way, *(position.id for position in starting)]
        purges = positions.due_purges(self._db, room - len(starting), leaving_out=busy)
        positions.record(self._db, ended, starting)
        for outcome in ended:
            del self._under_way[outcome.position.id]
        due: list[Position | Purge] = [*starting, *purges]
        for position in due:
            self._under_way[position.id] = self._threads.submit(self._try, position)
        moving = starting + [outcome.position for outcome in ended if outcome.delivered is not None]
        return _HURRIED_ROUND_SECONDS if any(map(_is_behind, moving)) else _ROUND_SECONDS

    def close(self) -> None:
        """Wait for the posts that have begun, so that the next sender's do not overtake them."""
        self._threads.shutdown(cancel_futures=True)

    def _try(self, position: Position | Purge) -> Outcome:
        """Send a workspace's next message. Whatever goes wrong holds up this workspace alone."""
        try:
            message, up_to = next_message(self._db, position)
            refusal = self._post(message) if message else None
        except Exception:
            log.exception("A webhook could not be made.", extra={"fields": {"workspace": position.id}})
            return Outcome(position, None)
        if refusal is None:
            return Outcome(position, up_to)
        fields = {"workspace": position.id, "cause": refusal, "failures": position.failed_sends + 1}
        log.warning("A webhook was not accepted, and will be sent again.", extra={"fields": fields})
        return Outcome(position, None)

    def _post(self, message: Message) -> str | None:
        """Returns why the message was not accepted, or None if it was. That never quotes the URL or the answer."""
        try:
            answer = self._http.post(self._url, content=message.body, headers=message.headers(self._keys))
        except httpx.HTTPError as error:
            return type(error).__name__
        return None if answer.is_success else f"HTTP {answer.status_code}"
