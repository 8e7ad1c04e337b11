"""Importing our modules changes nothing in the process, and reads no rig or model. Run as a script, this finds out."""

import ast
import gc
import importlib
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"
FOLDERS = sorted(path.parent for path in SOURCE.glob("*/*/__init__.py"))
PACKAGES = tuple(folder.name for folder in FOLDERS)
SYSTEM_ROS_ONLY = re.compile(r"(import|from) (launch|launch_ros|rqt_\w+|qt_gui|python_qt_binding)\b")


def our_modules():
    """For each, the statements at its top level that import other people's libraries."""
    modules = {}
    for folder in FOLDERS:
        for path in sorted(folder.rglob("*.py")):
            name = ".".join(path.relative_to(folder.parent).with_suffix("").parts).removesuffix(".__init__")
            nodes = (
                node for node in ast.parse(path.read_bytes()).body if isinstance(node, ast.Import | ast.ImportFrom)
            )
            modules[name] = [line for line in map(ast.unparse, nodes) if not line.split()[1].startswith(PACKAGES)]
    return {name: lines for name, lines in modules.items() if not any(map(SYSTEM_ROS_ONLY.match, lines))}


def process_state():
    return {
        "environment": dict(os.environ),
        "garbage collector": (gc.get_threshold(), gc.isenabled(), gc.get_freeze_count()),
        "signal handlers": [signal.getsignal(number) for number in signal.valid_signals()],
        "threads": {each.name for each in Path("/proc/self/task").iterdir()},
    }


def side_effects(modules):
    for lines in modules.values():
        exec("\n".join(lines), {})
    effects, found = [], {}

    def audit(event, arguments):
        is_data = event == "open" and str(arguments[0]).endswith((".yaml", ".onnx"))
        if is_data or event in ("os.putenv", "os.unsetenv"):  # even to the value that a variable already has
            effects.append(f"{event} {arguments[0]}")

    sys.addaudithook(audit)
    for name in modules:
        before = process_state()
        importlib.import_module(name)
        effects += [key for key, value in process_state().items() if value != before[key]]
        found[name], effects[:] = list(effects), []
    return found


def side_effects_in_a_new_process(*modules, folder):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])}
    run = subprocess.run([sys.executable, __file__, *modules], env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


def test_no_module_has_a_side_effect_on_import(tmp_path):
    found = side_effects_in_a_new_process(folder=tmp_path)
    assert len(found) > 200 and set(PACKAGES) <= set(found)
    assert not {name: effects for name, effects in found.items() if effects}


def test_each_kind_of_side_effect_would_be_seen(tmp_path):
    offenders = {
        "environment": "import os; os.environ['SOME_SETTING'] = '1'",
        "garbage collector": "import gc; gc.set_threshold(12345)",
        "signal handlers": "import signal; signal.signal(signal.SIGTERM, print)",
        "threads": "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()",
        f"open {tmp_path}/rig.yaml": f"open('{tmp_path}/rig.yaml', 'w').close()",
    }
    for index, code in enumerate(offenders.values()):
        (tmp_path / f"offender{index}.py").write_text(code)
    found = side_effects_in_a_new_process(*(f"offender{index}" for index in range(len(offenders))), folder=tmp_path)
    assert [effects[-1] for effects in found.values()] == list(offenders)


if __name__ == "__main__":
    print(json.dumps(side_effects({name: [] for name in sys.argv[1:]} or our_modules())))
