"""What a pass is written against; docs/extending.md has an example."""

from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Graph, Port
from stt_workflows.workflow.passes import Pass, PassContext

__all__ = ["Graph", "Model", "Pass", "PassContext", "Port"]
