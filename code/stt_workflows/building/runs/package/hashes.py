"""Lists a package's files in its model.json."""

from stt_workflows.files import files_under, hash_file
from stt_workflows.model.folder import MANIFEST_FILE, Model


def record_files(package: Model) -> Model:
    """Every file's size, and its hash, by which damage is noticed."""
    folder = package.folder
    known = package.manifest.hashes
    paths = {
        path.relative_to(folder).as_posix(): path for path in files_under(folder) if path != folder / MANIFEST_FILE
    }
    listed = package.changed(
        files={name: path.stat().st_size for name, path in paths.items()},
        hashes={name: known.get(name) or hash_file(path) for name, path in paths.items()},
    )
    listed.save_manifest()
    return listed
