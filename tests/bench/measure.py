"""Runs a command as its own small parent, and prints its time and peak memory as JSON.

    measure.py MEMORY_CAP_BYTES TIME_LIMIT_SECONDS COMMAND...    (0 for no cap, no limit)

A child's ru_maxrss starts at the size of the process that spawned it, so the harness, which is
large, can't ask the kernel directly. This process imports next to nothing: the few MiB that it
does hold are the floor of what it can report. The kernel knows only the largest
single process, so the sum over several is sampled.
"""

import os
import select
import sys
import time

_POLL_SECONDS = 0.02
_SIGKILL = 9


def _resident_bytes(group: int) -> int:
    """Of a process group: onnxmill has ONNX Runtime in a second process."""
    pages = 0
    for name in os.listdir("/proc"):
        try:
            if name.isdigit() and os.getpgid(int(name)) == group:
                with open(f"/proc/{name}/statm") as statm:
                    pages += int(statm.read().split()[1])
        except (FileNotFoundError, ProcessLookupError):
            continue  # It has just ended.
    return pages * os.sysconf("SC_PAGE_SIZE")


def main() -> None:
    cap, limit, command = int(sys.argv[1]), float(sys.argv[2]), sys.argv[3:]
    start = time.perf_counter()
    # Our stdout carries the result, so the command's goes to stderr.
    pid = os.posix_spawnp(
        command[0], command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)], setpgroup=0
    )
    stopped, peak = "", 0
    try:
        handle = os.pidfd_open(pid)
        # The cap is on resident memory. RLIMIT_AS would also count what is merely reserved.
        while not stopped and not select.select([handle], [], [], _POLL_SECONDS)[0]:
            peak = max(peak, _resident_bytes(pid))
            if cap and peak > cap:
                stopped = "over the memory cap"
            elif limit and time.perf_counter() - start > limit:
                stopped = "over the time limit"
        seconds = time.perf_counter() - start
    finally:
        # Not yet reaped, so the group's id can't have been given to another.
        os.killpg(pid, _SIGKILL)
    _, status, usage = os.wait4(pid, 0)
    print(
        f'{{"seconds": {seconds}, "peak_bytes": {max(peak, usage.ru_maxrss * 1024)}, '
        f'"cpu_seconds": {usage.ru_utime + usage.ru_stime}, '
        f'"status": {os.waitstatus_to_exitcode(status)}, "stopped": "{stopped}"}}'
    )


if __name__ == "__main__":
    main()
