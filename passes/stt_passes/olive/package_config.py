"""Prints Olive's own package configuration with our two passes added.

python -m stt_passes.olive.package_config > package_config.json
"""

import json
from importlib import resources
from typing import Any

from stt_passes.olive.provider import olive_config


def merged_package_config() -> dict[str, Any]:
    ours = json.loads((resources.files("stt_workflows.workflows") / "olive" / "package_config.json").read_text("utf-8"))
    return olive_config() | {"passes": olive_config()["passes"] | ours["passes"]}


if __name__ == "__main__":
    print(json.dumps(merged_package_config(), indent=1))
