"""Running a script in one of Monty's worker processes, and turning its calls and errors into Carrel's."""

import atexit
import inspect
import os
import signal
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any, Literal

import psutil
import pydantic_monty as monty

from carrel import queues
from carrel.errors import CarrelError, from_os_error
from carrel.scripts import guest
from carrel.scripts.budget import MOST_VALUES, Budget, ScriptEndedError, is_larger
from carrel.scripts.draft import WORKING_DIRECTORY, Draft

Calls = Mapping[str, Callable[..., Any]]

MOST_WORKERS = 16
_NICENESS = 15
_WAIT_FOR_WORKER_SECONDS = 30
_UNWATCHED_SECONDS = 0.5
_UNWINDING_SECONDS = 0.5
_ENDING_CODES = ("unavailable", "rate_limited", "unauthorized", "disk_full")
"""These are no fault of the script, so the call fails with them."""
_EXCEPTIONS: dict[str, type[Exception]] = {
    "not_found": FileNotFoundError,
    "already_exists": FileExistsError,
    "is_directory": IsADirectoryError,
    "not_a_directory": NotADirectoryError,
    "outside_workspace": PermissionError,
    "forbidden": PermissionError,
    "read_only": PermissionError,
    "directory_not_empty": OSError,
    "invalid_path": OSError,
    "quota_exceeded": OSError,
}

_pool_lock = threading.Lock()


class ScriptError(Exception):
    """A script failed. `refusal` is the error of Carrel's that it did not catch, if it was one."""

    def __init__(self, detail: str, line: int | None, refusal: CarrelError | ScriptEndedError | None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.line = line
        self.refusal = refusal


class Sandbox:
    """One run of one script. `printed` has its output, also after a failure."""

    def __init__(self, draft: Draft, functions: Calls, system_calls: Calls) -> None:
        self.printed: list[str] = []
        self._draft = draft
        self._budget: Budget = draft.budget
        self._functions = functions
        self._system_calls = system_calls
        self._output_room = self._budget.settings.script_output_chars
        self._last_refusal: CarrelError | None = None
        self._ending: Exception | None = None
        """Why the script is being ended."""
        self._worker_id: int | None = None
        self._worker_lock = threading.Lock()
        self._watchdog: threading.Timer | None = None

    def run(self, code: str) -> None:
        """Run the code to its end, or raise `ScriptError`."""
        try:
            value = self._feed(code)
            if value is not None and not self._ending:
                self._print_value(value)
        except monty.MontyError as error:
            self._raise_for(error)
        except ScriptEndedError as error:
            self._ending = error
        except TimeoutError:
            raise queues.BusyError("a script worker", _WAIT_FOR_WORKER_SECONDS) from None
        self._raise_if_ended(None)

    def _feed(self, code: str) -> Any:
        settings = self._budget.settings
        session = _workers().checkout(
            limits={
                "max_feed_duration_secs": settings.script_seconds,
                "max_memory": int(settings.script_memory_bytes),
                "max_suspensions": 1 << 31,
            },
            os_policy={"sleep": "call_host"},
            external_modules={
                guest.HOST_MODULE: lambda: monty.ExternalModule(self._host_functions(self._functions))
            },
        )
        with session, self._budget.running():
            self._worker_id = session.worker_pid
            _lower_priority(self._worker_id)
            self._end_if_abandoned()
            try:
                self._budget.pace()  # for the work of adapting it
                return session.feed_run(
                    code,
                    external_lookup=self._host_functions(name for name in self._functions if name in code),
                    print_callback=self._print,
                    cwd=WORKING_DIRECTORY,
                    os=self._system_call,
                )
            finally:
                with self._worker_lock:
                    self._worker_id = None
                if self._watchdog:
                    self._watchdog.cancel()

    # The script's calls

    def _host_functions(self, names: Iterable[str]) -> dict[str, Callable[..., Any]]:
        """Monty inspects each function that it is given, so a script gets only those that it names."""
        return {name: partial(self._call, name, self._functions[name]) for name in names}

    def _system_call(self, *, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], **_: Any) -> Any:
        if name == "Path.read_text" and (source := guest.source_at(args[0])):
            return source
        if name == "Path.read_text" and guest.is_package_of_one(args[0]):
            raise FileNotFoundError(str(args[0]))
        if name not in self._system_calls:
            return monty.NOT_HANDLED
        return self._answer(partial(self._system_calls[name], *args, **kwargs))

    def _call(self, name: str, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        signature = inspect.signature(function)
        try:
            signature.bind(*arguments, **named)
        except TypeError as error:
            raise TypeError(f"{name}({', '.join(signature.parameters)}): {error}") from None

        def work() -> Any:
            if is_larger([arguments, named], MOST_VALUES, self._budget.settings.script_memory_bytes):
                detail = f"It gave {name} more than the limit of {MOST_VALUES} values, or too much text."
                raise ScriptEndedError(detail, "Split the data into several files.")
            return function(*arguments, **named)

        return self._answer(work)

    def _answer(self, work: Callable[[], Any]) -> Any:
        """Do what the script asks. A refusal becomes an exception that it can catch, if the plan is still whole."""
        if self._ending:
            self._kill_worker()
            raise KeyboardInterrupt
        edits = self._draft.edits
        try:
            self._budget.pace()
            result = work()
            self._budget.pace()
            self._watch()
            return result
        except (CarrelError, OSError) as failure:
            error = from_os_error(failure) if isinstance(failure, OSError) else failure
            if error.code not in _ENDING_CODES and self._draft.edits == edits:
                self._last_refusal = error
                self._watch()
                raise _EXCEPTIONS.get(error.code, ValueError)(_message_of(error)) from None
            self._ending = error
        except Exception as error:  # a limit, or a fault of Carrel's, of which the script must learn nothing
            self._ending = error
        self._start_watchdog(_UNWINDING_SECONDS)  # in case it catches this, which otherwise gives its line
        raise KeyboardInterrupt

    def _print(self, stream: Literal["stdout", "stderr"], text: str) -> None:
        self.printed.append(text[: max(self._output_room, 0)])
        self._output_room -= len(text)
        if self._output_room < 0:
            self._end(self._budget.too_much_output())

    def _print_value(self, value: Any) -> None:
        if is_larger(value, self._output_room, self._output_room):
            self._end(self._budget.too_much_output())
            return
        if self.printed and not self.printed[-1].endswith("\n"):
            self._print("stdout", "\n")
        try:
            self._print("stdout", str(value))
        except (ValueError, RecursionError):  # a number of thousands of digits, or lists as deep
            self._end(self._budget.too_much_output())

    # Ending it

    def _end_if_abandoned(self) -> None:
        """Have the script ended as soon as its caller leaves."""
        call = queues.current.get()
        if call and call.abandoned:
            call.abandoned.add_done_callback(lambda abandoned: self._end(abandoned.result()))

    def _watch(self) -> None:
        """Monty's own clock stands still during calls. So once those have taken a while, a timer takes over."""
        if self._watchdog is None and self._budget.elapsed > _UNWATCHED_SECONDS:
            self._start_watchdog(self._budget.seconds_left)

    def _start_watchdog(self, seconds: float) -> None:
        if self._watchdog:
            self._watchdog.cancel()
        self._watchdog = threading.Timer(seconds, self._end, [self._budget.out_of_time()])
        self._watchdog.daemon = True
        self._watchdog.start()

    def _end(self, reason: Exception) -> None:
        self._ending = self._ending or reason
        self._kill_worker()
        self._budget.wake()

    def _kill_worker(self) -> None:
        with self._worker_lock, suppress(ProcessLookupError):
            if self._worker_id:
                os.kill(self._worker_id, signal.SIGKILL)
                self._worker_id = None

    def _raise_for(self, error: monty.MontyError) -> None:
        """Raise what the end of the script means. `exit()` is no failure."""
        line = _line_of(error)
        self._raise_if_ended(line)
        exception = error.exception()
        if isinstance(exception, SystemExit) and str(exception) == guest.SUCCESS:
            return
        message = f"{type(exception).__name__}: {exception}"
        if isinstance(error, monty.MontyCrashedError):
            self._ending = self._budget.out_of_time() if error.timed_out else _crashed()
        elif isinstance(exception, MemoryError):
            self._ending = self._budget.out_of_memory()
        elif isinstance(exception, TimeoutError) and self._budget.seconds_left <= 0:
            self._ending = self._budget.out_of_time()
        self._raise_if_ended(line)
        refusal = self._last_refusal
        is_refusal = refusal is not None and _message_of(refusal) in message
        raise ScriptError(message, line, refusal if is_refusal else None)

    def _raise_if_ended(self, line: int | None) -> None:
        ending = self._ending
        if isinstance(ending, CarrelError) and ending.code in _ENDING_CODES:
            raise ending
        if isinstance(ending, CarrelError | ScriptEndedError):
            raise ScriptError(ending.detail, line, ending)
        if ending:
            raise ending


def _workers() -> monty.Monty:
    with _pool_lock:
        return _start_workers()


@cache
def _start_workers() -> monty.Monty:
    pool = monty.Monty(max_processes=MOST_WORKERS, checkout_timeout=_WAIT_FOR_WORKER_SECONDS).__enter__()
    atexit.register(pool.__exit__, None, None, None)
    return pool


def _lower_priority(worker_id: int | None) -> None:
    """Have a worker give way to the server. On Linux each thread has its own priority."""
    with suppress(OSError, psutil.Error):
        if worker_id and os.getpriority(os.PRIO_PROCESS, worker_id) < _NICENESS:
            os.setpriority(os.PRIO_PROCESS, worker_id, _NICENESS)
            if psutil.LINUX:
                for thread in psutil.Process(worker_id).threads():
                    os.setpriority(os.PRIO_PROCESS, thread.id, _NICENESS)


def _line_of(error: monty.MontyError) -> int | None:
    """The innermost line of the script itself."""
    if not isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError):
        return None
    lines = [
        frame.line for frame in error.traceback() if frame.filename.startswith(("<python-input", "main.py"))
    ]
    return lines[-1] if lines else None


def _message_of(error: CarrelError) -> str:
    return error.detail.encode(errors="backslashreplace").decode()


def _crashed() -> ScriptEndedError:
    return ScriptEndedError(
        "The interpreter crashed, as it does when memory runs out at once.",
        "Work on less data at a time, and nest it less deeply.",
    )
