"""Installs the build of torch that suits this machine. `make install` runs it in a new .venv."""

import argparse
import platform
import shutil
import subprocess
import sys
from importlib import metadata

from qa_lightning.gpus import BUILDS, INDEXES, TORCH, all_gpus, best_build

_PYPI_BUILD = "cu132"  # on Linux
_WIDEST_BUILD = "cu126"  # the most drivers and cards
_SCHEDULERS = ("sbatch", "qsub", "bsub")


def choose_build() -> tuple[str, str]:
    """The build, and the reason for it."""
    if gpus := all_gpus():
        cards = f"{', '.join(dict.fromkeys(gpu.name for gpu in gpus))} (driver {gpus[0].driver})"
        if build := best_build(gpus):
            return build, f"it suits {cards}"
        return "cpu", f"no CUDA build suits {cards}"
    if shutil.which("nvidia-smi"):
        return _WIDEST_BUILD, "nvidia-smi lists no card now, and this build suits the most"
    if any(map(shutil.which, _SCHEDULERS)):
        return _WIDEST_BUILD, "this is a cluster, whose cards can't be seen from here"
    return "cpu", "there is no NVIDIA driver here"


def install(pip: str, requirement: str, build: str | None, index: str | None) -> None:
    """`index`, if given, replaces the build's own. An empty one means pip's usual index."""
    command, present = [pip, "install", "-qq", requirement], _installed_build()
    # pip takes all builds of a release for the same thing.
    replace = ["--force-reinstall"] if present else []
    if index is not None:
        print(f"Installing {requirement} from {index or 'the usual index'}.", flush=True)
        _run([*command, *replace, *(["--index-url", index] if index else [])])
        return
    if platform.system() == "Darwin":  # it has one build
        print(f"Installing {requirement}.", flush=True)
        _run(command)
        return
    if present and not build and requirement == TORCH:
        return  # an update of our dependencies must not undo an earlier choice
    build, reason = (build, "you asked for it") if build else choose_build()
    others = ", ".join(name for name in ("cpu", *BUILDS) if name != build)
    print(
        f"Installing torch's {build} build, as {reason}. "
        f"`make install TORCH_BUILD=NAME` takes another: {others}.",
        flush=True,
    )
    command += replace if present != build else []
    from_index = ["--retries", "1", "--timeout", "30", "--index-url", f"{INDEXES}/{build}"]
    if build == _PYPI_BUILD:
        _run(command)
    elif build != "cpu":
        _run([*command, *from_index])
    elif not any(  # a wheel that pip has on disk comes first
        subprocess.run([*command, "--no-deps", *source], capture_output=True).returncode == 0
        for source in (["--no-index"], from_index)
    ):
        print(f"{INDEXES}/cpu is out of reach, so this takes the larger CUDA build.", flush=True)
        _run(command)


def _installed_build() -> str | None:
    try:
        return metadata.version("torch").partition("+")[2] or _PYPI_BUILD
    except metadata.PackageNotFoundError:
        return None


def _run(command: list[str]) -> None:
    if subprocess.run(command).returncode:
        sys.exit(
            "Error: pip could not install that build of torch. If its index is out of reach, "
            "name a mirror of it: make install TORCH_INDEX=URL."
        )


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pip", required=True, help="the pip program to run")
    parser.add_argument("--torch", default=TORCH, help="the requirement")
    parser.add_argument("--build", choices=["cpu", *BUILDS])
    parser.add_argument("--index", help="an index to take torch from, as it is")
    options = parser.parse_args(arguments)
    install(options.pip, options.torch, options.build, options.index)


if __name__ == "__main__":
    main(sys.argv[1:])
