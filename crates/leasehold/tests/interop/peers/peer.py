"""redis-py's Lock, driven as Peer.java is."""

import sys
import time
from functools import cache
from pathlib import Path

from redis import Redis
from redis.lock import Lock

CLIENT = Redis.from_url(sys.argv[1])


@cache
def named(name: str) -> Lock:
    return Lock(CLIENT, name, timeout=3600, sleep=0.002)


def count(lock: Lock, counter: Path) -> int:
    added = 0
    while not counter.with_name("stop").exists():
        with lock:
            ours, theirs = counter.read_text().split()
            time.sleep(0.001)
            counter.write_text(f"{ours} {int(theirs) + 1}")
        added += 1
        # Such a lock has no queue, so a client that never rests would keep it.
        time.sleep(0.005)
    return added


def obey(verb: str, _kind: str, name: str, argument: str = "") -> str:
    lock = named(name)
    if verb == "count":
        return str(count(lock, Path(argument)))
    if verb == "unlock":
        lock.release()
        return "done"
    return "done" if lock.acquire(blocking=verb == "lock") else "busy"


def say(line: str) -> None:
    print("worker says:", line, flush=True)


say("ready")
for request in sys.stdin:
    say(obey(*request.rstrip("\n").split(" ", 3)))
