"""Which shipped workflow serves a model on a device."""

from typing import TYPE_CHECKING, Any

from stt_workflows.loading.installed import families

if TYPE_CHECKING:
    from stt_workflows.loading.family import Family


def shipped_for(family: "Family[Any]", device: str, vendor: str | None = None) -> str | None:
    """Without a vendor, the first for that kind of device."""
    workflows = family.workflows
    if vendor is None:
        return next((name for key, name in workflows.items() if key.partition(".")[0] == device), None)
    return workflows.get(f"{device}.{vendor}") or workflows.get(device)


def in_openvino(family: "Family[Any]", device: str, vendor: str | None) -> str | None:
    """The workflow for Intel's NPU, whose graphs also run on any CPU and on Intel's GPU."""
    return shipped_for(family, "npu", "intel") if device == "cpu" or vendor in (None, "intel") else None


def family_named(name: str) -> "Family[Any] | None":
    """A guess, for a model that cannot be looked at: by the longest model type in its name."""
    by_type = {
        kind.removesuffix("2").replace("-", "_"): family
        for family in families().values()
        for kind in family.model_types
    }
    spelt = name.lower().replace("-", "_")
    return by_type.get(max((kind for kind in by_type if kind in spelt), key=len, default=""))
