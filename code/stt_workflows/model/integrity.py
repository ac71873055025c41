"""Checks a package's files against the sizes and hashes in its model.json."""

import time
from collections.abc import Iterable

from stt_workflows.errors import InputError
from stt_workflows.files import hash_file
from stt_workflows.model.folder import ASSETS, REMEDY, Model
from stt_workflows.model.passed_checks import PassedCheck

_COARSEST_FILE_TIME_S = 2  # FAT's. A file that is younger could change again under the same time.


def check_every_file(package: Model) -> None:
    """A package of the first release lists only their sizes."""
    _check(package, sorted({*package.manifest.files, *package.manifest.hashes, *package.graph_files()}))


def check_files_present(package: Model) -> None:
    """Every hash, but a deployment may leave out what loading does not read, such as the wheel that it installed."""
    present = [name for name in package.manifest.hashes if (package.folder / name).exists()]
    _check(package, sorted({*_in_use(package), *present}))


def check_files_in_use(package: Model) -> None:
    """Hashing takes seconds for a large model, so it is done again only after a change."""
    manifest = package.manifest
    names = _in_use(package)
    found = [package.path(name).stat() for name in names]
    if not manifest.hashes or not names:
        return
    times = [(each.st_ino, each.st_mtime_ns, each.st_ctime_ns) for each in found]
    passed = PassedCheck(names, times, manifest.hashes)
    changed_at = [max(each.st_mtime, each.st_ctime) for each in found]
    is_settled = all(abs(time.time() - moment) > _COARSEST_FILE_TIME_S for moment in changed_at)
    if passed.is_recorded():
        return
    _check(package, names)
    if is_settled:
        passed.record()


def _in_use(package: Model) -> list[str]:
    """The files that loading may read."""
    by_chip = {name for graph in package.manifest.graphs for own in graph.compiled.values() for name in own}
    names = [name for name in package.manifest.files if name.startswith((f"{ASSETS}/", "check/"))]
    return names + [name for name in package.graph_files() if name not in by_chip or (package.folder / name).exists()]


def _check(package: Model, names: Iterable[str]) -> None:
    for name in names:
        path = package.path(name)
        if name in package.manifest.hashes and hash_file(path) != package.manifest.hashes[name]:
            raise InputError(f"{path}: damaged, since its content is not what was packaged. {REMEDY}")
