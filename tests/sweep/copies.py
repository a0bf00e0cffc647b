"""Makes the `python -m MODULE` that a library starts a copy of this process, with its imports."""

import os
import runpy
import signal
import subprocess
import sys
import traceback

from hydra.core.global_hydra import GlobalHydra


def copy_next_interpreters(count):
    """A copy inherits what is left of `count`. Any later interpreter is a real one."""

    class Popen(subprocess.Popen):
        def _execute_child(self, command, *more):
            nonlocal count
            if not (count and command[0] == sys.executable and "-m" in command):
                return super()._execute_child(command, *more)
            count -= 1
            sys.stdout.flush()
            self.pid, self._child_created = os.fork(), True
            if not self.pid:
                os._exit(_run(command[command.index("-m") + 1 :], environment=more[5]))

    if sys.platform == "linux":
        subprocess.Popen = Popen


def _run(arguments, environment):
    try:
        os.environ.update(environment)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        GlobalHydra.instance().clear()
        sys.argv[:] = arguments
        runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
    except SystemExit as error:
        return error.code or 0
    except BaseException:
        traceback.print_exc()
        return 1
    return 0
