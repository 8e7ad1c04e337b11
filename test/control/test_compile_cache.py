import ast
import os
import subprocess
import sys
from pathlib import Path

from flywheel_control import compile_cache

CONTROL = Path(compile_cache.__file__).parent


def test_a_constant_two_imports_away_compiles_again_and_an_unrelated_file_does_not(tmp_path):
    package = tmp_path / "flywheel_trial"
    package.mkdir()
    files = {
        "__init__": "",
        "units": "SCALE = 2",
        "limits": "from flywheel_trial import (\n    units,\n)\nLIMIT = 10 * units.SCALE",
        "law": "from flywheel_control.compiled import compiled\nfrom flywheel_trial.limits import LIMIT\n"
        "@compiled\ndef limit():\n    return LIMIT",
    }
    for name, text in files.items():
        (package / f"{name}.py").write_text(text)

    def limit_and_cache_hits():
        code = "from flywheel_trial.law import limit; print(limit(), len(limit.target.stats.cache_hits))"
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-Bc", code], cwd=tmp_path, env=environment, text=True).split()

    assert limit_and_cache_hits() == ["20", "0"]
    (package / "reader.py").write_text("from flywheel_trial.law import limit")
    assert limit_and_cache_hits() == ["20", "1"]
    (package / "units.py").write_text("SCALE = 3")
    assert limit_and_cache_hits() == ["30", "0"]


def test_the_loop_depends_on_the_rig_and_units_but_on_no_node():
    sources = compile_cache.sources(CONTROL / "runtime/link_server.py")
    assert {CONTROL / name for name in ("machine/rig.py", "units.py", "core/controller/pid.py")} <= sources
    assert not any(path.parent.name == "nodes" or path.name == "loop_process.py" for path in sources)


def test_every_import_of_ours_is_written_so_that_the_cache_follows_it():
    for path in (Path(__file__).parents[2] / "src").glob("*/flywheel_*/**/*.py"):
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        modules = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
        modules |= {"." * node.level + (node.module or "") for node in nodes if isinstance(node, ast.ImportFrom)}
        followed = {module for module, _ in compile_cache._IMPORT.findall(path.read_text())}
        assert {module for module in modules if module.startswith((".", "flywheel_"))} <= followed, path
