"""Ends the program before it looks up or connects to any host but this one. No library can catch that."""

import os
import sys


def refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect":
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        print(f"It asked for {host}.", file=sys.stderr, flush=True)
        os._exit(1)


sys.addaudithook(refuse_other_hosts)
