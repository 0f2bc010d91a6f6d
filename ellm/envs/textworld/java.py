"""The Java process that holds all of one Python process's games, since each would take 300 MB."""

import os
import shutil
import weakref
from importlib.util import find_spec
from subprocess import Popen
from typing import Any

import ellm

_OPTIONS = ["-XX:+UseSerialGC", "-Xms32m", "-Xmx512m", "-XX:-UsePerfData"]
_RUNNING: weakref.WeakValueDictionary[int, "Java"] = weakref.WeakValueDictionary()


class Java:
    """It listens on loopback behind a token, and ends when no game refers to it any more."""

    def __init__(self) -> None:
        _check_installed()
        from py4j.java_gateway import GatewayParameters, JavaGateway, launch_gateway
        from textworld_express.constants import BASEPATH, JAR_PATH

        try:
            port, token, process = launch_gateway(
                classpath=JAR_PATH,
                javaopts=_OPTIONS,
                cwd=BASEPATH,
                die_on_exit=True,
                enable_auth=True,
                return_proc=True,
                create_new_process_group=True,  # so that Ctrl-C leaves it to the run to end it
            )
        except ValueError:  # it has ended without naming its port
            raise ellm.InputError(f"Java did not start; try `java -version`. {_GET_JAVA}") from None
        access = GatewayParameters(port=port, auth_token=token, enable_memory_management=False)
        self._gateway = JavaGateway(gateway_parameters=access)
        weakref.finalize(self, _end, self._gateway, process, os.getpid())

    def new_game(self) -> Any:
        return self._gateway.jvm.textworldexpress.runtime.PythonInterface()


def shared_java() -> Java:
    return _RUNNING.get(os.getpid()) or _RUNNING.setdefault(os.getpid(), Java())


_GET_JAVA = (
    "Install Java 8 or newer, as with `apt install default-jre-headless` or "
    "`brew install openjdk`, and put `java` on PATH"
)


def _check_installed() -> None:
    if not find_spec("textworld_express"):
        raise ellm.InputError(
            "TextWorld-Express is not installed; in a checkout, run `scripts/setup textworld` or "
            "pip install '.[textworld]'"
        )
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        raise ellm.InputError(f"TextWorld-Express needs Java, and there is none. {_GET_JAVA}")


def _end(gateway: Any, process: Popen[bytes], owner: int) -> None:
    if os.getpid() == owner:  # a forked process has a copy, which is not its own to end
        gateway.close()
        process.kill()
        process.wait()
