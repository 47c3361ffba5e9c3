"""Confine this process for good. Landlock limits its files; a seccomp filter, its other system calls.

See landlock(7) and seccomp_rule_add(3). Neither needs privileges, and both apply to a forked process.
"""

import ctypes
import errno
import os
import site
import struct
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

from mlteach.paths import COURSE, PACKAGE

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
WRITE_FILE, READ_FILE, READ_DIR, MAKE_DIR, MAKE_FILE = 1 << 1, 1 << 2, 1 << 3, 1 << 7, 1 << 8
REMOVE, REFER, TRUNCATE = 3 << 4, 1 << 13, 1 << 14
SYSTEM = "/lib /lib64 /usr/lib /usr/lib64 /usr/share/fonts /usr/share/zoneinfo /etc/ld.so.cache /dev/urandom"

# The network; new processes; signals; memory outside the limit; and changes to files that Landlock allows.
REFUSED = """socket socketpair io_uring_setup fork vfork execve execveat unshare setns tkill pidfd_open
rt_sigqueueinfo rt_tgsigqueueinfo setpriority sched_setscheduler sched_setattr memfd_create shmget shmat msgget
semget mq_open keyctl add_key request_key fallocate truncate chmod fchmod fchmodat fchmodat2 chown fchown lchown
fchownat utime utimes futimesat utimensat setxattr lsetxattr fsetxattr setxattrat removexattr lremovexattr
fremovexattr removexattrat"""
NEWER_CALLS = {"fchmodat2": 452, "setxattrat": 463, "removexattrat": 466}  # unknown to an older libseccomp


def _call(function: str, *arguments: int | bytes | None) -> int:
    library = ctypes.CDLL(None, use_errno=True)
    result = library[function](*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function} failed")
    return result


def landlock_version() -> int:
    try:
        return _call("syscall", CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def obstacle() -> str:
    """Why student code cannot be confined on this computer, or nothing if it can."""
    if sys.platform != "linux":
        return "confinement needs Linux"
    try:
        ctypes.CDLL("libseccomp.so.2")
    except OSError:
        return "the libseccomp library is not installed"
    return "" if landlock_version() else "confinement needs Linux 5.13 or later, with Landlock turned on"


def readable(private: Iterable[Path]) -> list[tuple[str, int]]:
    """Rules that open Python, its libraries and the course's data, and no private path, even inside those."""
    libraries = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    roots: list[str | Path] = [*libraries, *SYSTEM.split(), Path(sys.base_prefix, "lib"), Path(sys.prefix, "lib")]
    roots += [PACKAGE, COURSE / "data"]
    courses = [COURSE, *(Path(library, "mlteach", "_course") for library in libraries)]
    closed = {path.resolve() for path in [*private, *(course / "lessons" for course in courses)] if path.exists()}

    def opened(path: Path) -> Iterator[tuple[str, int]]:
        if path in closed or not path.exists():
            return
        if any(path in secret.parents for secret in closed):
            yield str(path), READ_DIR
            for child in path.iterdir():
                yield from [] if child.is_symlink() else opened(child)
        else:
            yield str(path), READ_FILE | READ_DIR if path.is_dir() else READ_FILE

    return sorted({rule for root in roots for rule in opened(Path(root).resolve())})


def confine(rules: Iterable[tuple[str, int]], folder: Path) -> None:
    """From here on, read only what `rules` open, and write only in `folder`."""
    if sys.platform != "linux":
        raise OSError(obstacle())
    seccomp = ctypes.CDLL("libseccomp.so.2")
    version = landlock_version()
    known = {1: REFER - 1, 2: TRUNCATE - 1}.get(version, 2 * TRUNCATE - 1)
    handled = struct.pack("QQQ", known, 0, 3 if version >= 6 else 0)  # files, ports, signal scope
    ruleset = _call("syscall", CREATE_RULESET, handled, len(handled), 0)
    own = READ_FILE | READ_DIR | WRITE_FILE | MAKE_DIR | MAKE_FILE | REMOVE | REFER | TRUNCATE
    for path, rights in [*rules, (str(folder), own), (os.devnull, READ_FILE | WRITE_FILE | TRUNCATE)]:
        descriptor = os.open(path, os.O_PATH)
        _call("syscall", ADD_RULE, ruleset, 1, struct.pack("=Qi", rights & known, descriptor), 0)
        os.close(descriptor)
    _call("prctl", 1, 9, 0, 0, 0)  # PR_SET_PDEATHSIG: end when the worker does
    _call("prctl", 38, 1, 0, 0, 0)  # PR_SET_NO_NEW_PRIVS
    _call("syscall", RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    _call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))  # root gives up its powers too

    seccomp.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(seccomp.seccomp_init(0x7FFF0000))  # allow what is not refused below

    def refuse(name: str, when: bytes | None = None, error: int = errno.EPERM) -> None:
        number = NEWER_CALLS.get(name) or seccomp.seccomp_syscall_resolve_name(name.encode())
        if seccomp.seccomp_rule_add_array(context, 0x50000 | error, number, int(bool(when)), when):
            raise OSError(f"seccomp cannot refuse {name}")

    for name in REFUSED.split():
        refuse(name)
    refuse("clone3", error=errno.ENOSYS)  # the C library then uses `clone`, whose flags a filter can see
    refuse("clone", struct.pack("IIQQ", 0, 7, 0x10000, 0))  # unless CLONE_THREAD is set
    refuse("openat2", error=errno.ENOSYS)
    for name, flags in (("open", 1), ("openat", 2)):  # before version 3, Landlock lets a reader empty a file
        for mode in (os.O_RDONLY, 3):
            refuse(name, struct.pack("IIQQ", flags, 7, os.O_TRUNC | 3, os.O_TRUNC | mode))
    for name, own_id in (("kill", os.getpid()), ("tgkill", os.getpid()), ("prlimit64", 0)):
        refuse(name, struct.pack("IIQQ", 0, 1, own_id, 0))  # when the first argument is another process
    if seccomp.seccomp_load(context):
        raise OSError("seccomp cannot be loaded")


def limit(memory: int, file_size: int) -> None:
    """Allow this many more bytes of memory (on Linux), and files of this size (except on Windows)."""
    if sys.platform == "win32":
        return
    import resource

    limits = {resource.RLIMIT_FSIZE: file_size, resource.RLIMIT_CORE: 0}
    if sys.platform == "linux":
        pages = int(Path("/proc/self/statm").read_text().split()[0])
        limits[resource.RLIMIT_AS] = pages * resource.getpagesize() + memory
    for kind, most in limits.items():
        resource.setrlimit(kind, (most, most))
