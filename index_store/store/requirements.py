"""Checks of what an index needs from its machine."""

import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

lazy import psutil

from index_store.errors import SitesiftError

_MIN_SQLITE = (3, 35)  # for RETURNING
_SQLITE_WITH_JSON = (3, 38)  # earlier versions have the JSON functions only as a build option
# fmt: off
_NETWORK_FILE_SYSTEMS = frozenset({
    "nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "webdav", "davfs", "ceph", "ceph-fuse",
    "glusterfs", "lustre", "gpfs", "beegfs", "sshfs", "s3fs", "gcsfuse", "rclone", "juicefs",
})
# fmt: on


def require_sqlite() -> None:
    version = sqlite3.sqlite_version_info
    if version < _MIN_SQLITE or (version < _SQLITE_WITH_JSON and not _has_json_functions()):
        raise SitesiftError(
            "sitesift needs SQLite 3.35 or later, with the JSON functions, and this Python has "
            f"{sqlite3.sqlite_version}. Upgrade SQLite, or use another build of Python."
        )


@cache
def _has_json_functions() -> bool:
    with closing(sqlite3.connect(":memory:")) as connection:
        try:
            connection.execute("SELECT json_quote(1)")
        except sqlite3.OperationalError:
            return False
    return True


def require_local_disk(directory: Path) -> None:
    """SQLite's WAL mode needs shared memory and locks that a network file system lacks."""
    file_system = _get_file_system_type(directory.resolve())
    if file_system.removeprefix("fuse.") in _NETWORK_FILE_SYSTEMS:
        raise SitesiftError(
            f"{directory} is on a network file system ({file_system}), where writing can corrupt "
            "an index. Name a directory on a local disk with --index, and copy the result with "
            "`sitesift snapshot`."
        )


def _get_file_system_type(path: Path) -> str:
    try:
        # A later mount hides an earlier one at the same path.
        types = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    except OSError:
        return ""
    return next((types[parent] for parent in (path, *path.parents) if parent in types), "")
