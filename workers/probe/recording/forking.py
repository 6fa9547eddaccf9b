"""A tree of processes in which each import is done once: libraries, then vLLM, then what depends on the GPU.

A job is handed down the tree with its connection. So wherever a process dies, its jobs' connections close.
"""

import gc
import json
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

Route = dict[str, Any]
"""What decides a job's way: its `root`, its `platform` and its `gpu`."""
MAX_ROUTE_BYTES, IMPORT_S = 2**16, 600


def connected_pair() -> tuple[socket.socket, socket.socket]:
    return socket.socketpair(type=socket.SOCK_SEQPACKET)


def hand_down(child: socket.socket, route: Route, connection: int) -> None:
    with suppress(OSError):  # it has died
        socket.send_fds(child, [json.dumps(route).encode()], [connection])


class Node:
    """This process's place in the tree. Each method serves jobs for ever, and returns only in a new child."""

    def __init__(self, parent: socket.socket) -> None:
        self._parent = parent

    def fork_for_each(self, key: Callable[[Route], object]) -> Route:
        """The child gets every job with the same key."""
        children: dict[str, socket.socket] = {}
        while True:
            route, connection = self._next()
            if (name := repr(key(route))) not in children:
                children[name], theirs = connected_pair()
                if _is_new_child():
                    for inherited in (connection, self._parent, *children.values()):
                        inherited.close()
                    self._parent = theirs
                    signal.alarm(IMPORT_S)
                    return route
                theirs.close()
            with connection:
                hand_down(children[name], route, connection.fileno())

    def fork_for_each_job(self) -> tuple[Route, socket.socket]:
        while True:
            route, connection = self._next()
            if _is_new_child():
                self._parent.close()
                os.setsid()  # so that what a test starts can be ended with it
                gc.enable()
                return route, connection
            connection.close()

    def _next(self) -> tuple[Route, socket.socket]:
        signal.alarm(0)
        message, connections, *_ = socket.recv_fds(self._parent, MAX_ROUTE_BYTES, 1)
        if not message:
            os._exit(0)
        os.set_inheritable(connections[0], False)
        return json.loads(message), socket.socket(fileno=connections[0])


def _is_new_child() -> bool:
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # nobody waits for them
    if os.fork():
        return False
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    return True
