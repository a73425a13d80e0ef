"""What makes a command start and end quickly."""

import subprocess
import sys


def run(program):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)


def test_the_brief_commands_do_not_import_scipy():
    modules = ", ".join(
        f"posegauge.workflows.{name}" for name in ("evaluate", "label", "compare", "monitor", "score", "plan", "part")
    )
    done = run(
        f"import sys, {modules}; print(sorted({{'scipy', 'numba', 'matplotlib', 'trimesh'}} & set(sys.modules)))"
    )
    assert (done.stdout, done.stderr) == ("[]\n", "")


def test_a_quick_exit_keeps_the_status_the_output_and_later_exit_handlers():
    imports = "import atexit; from posegauge.cli import startup; "
    done = run(imports + "leave = startup.prepare_quick_exit(); atexit.register(print, 'tidy', end=''); leave(3)")
    assert (done.returncode, done.stdout) == (3, "tidy")
