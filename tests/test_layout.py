from graphlib import TopologicalSorter

import grimp


def test_no_import_cycles():
    graph = grimp.build_graph("corpusvec", "sparkutils", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)  # A cycle raises CycleError.
