"""No file imports itself through others, not even late or only for its types."""

import graphlib

import grimp


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("stt_workflows", "stt_families", "stt_backends", "stt_passes", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 300  # it raises for a circle
