"""The build backend: maturin, with the `tenure` command added to the wheel.

maturin builds a module or a program, but not both. The command must be the native
program itself, since a Python launcher would change its threads and its signals.
docs/python.md lists the settings that `pip wheel -C NAME=VALUE` can pass.
"""

import json
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

import maturin
from maturin import build_sdist, prepare_metadata_for_build_wheel

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "prepare_metadata_for_build_wheel",
]

Settings = Mapping[str, str] | None

# maturin looks here for files that are installed outside the package.
DATA = Path("tenure._native.data")
RUST_FOR_KUBERNETES = (1, 95)

if not shutil.which("cargo"):
    sys.exit("Building tenure needs Rust: install it, or install a wheel of tenure.")


def default_features() -> str:
    version = subprocess.check_output(["rustc", "--version"], text=True).split()[1]
    major, minor = map(int, version.split(".")[:2])
    return "kubernetes" if (major, minor) >= RUST_FOR_KUBERNETES else ""


def build_command(flags: list[str]) -> str:
    cargo = ["cargo", "build", "--locked", "--package=tenure-cli", "--bin=tenure"]
    cargo.append("--message-format=json-render-diagnostics")
    messages = map(json.loads, subprocess.check_output(cargo + flags).splitlines())
    return str(next(it["executable"] for it in messages if it.get("executable")))


def with_command(build: Callable[[Settings], str], settings: Settings) -> str:
    settings = settings or {}
    chosen = {
        "profile": settings.get("profile", "bindings"),
        "features": settings.get("features", default_features()),
        "target": settings.get("target"),
    }
    flags = [f"--{name}={value}" for name, value in chosen.items() if value]
    command = settings.get("command") or build_command(flags)
    arguments = shlex.join([*flags, *maturin.get_maturin_pep517_args(settings)])
    (DATA / "scripts").mkdir(parents=True, exist_ok=True)
    try:
        shutil.copy(command, DATA / "scripts/tenure")
        return build({"maturin.build-args": arguments})
    finally:
        shutil.rmtree(DATA)


def build_wheel(
    wheel_directory: str,
    config_settings: Settings = None,
    metadata_directory: str | None = None,
) -> str:
    return with_command(
        lambda it: maturin.build_wheel(wheel_directory, it, metadata_directory),
        config_settings,
    )


def build_editable(
    wheel_directory: str,
    config_settings: Settings = None,
    metadata_directory: str | None = None,
) -> str:
    return with_command(
        lambda it: maturin.build_editable(wheel_directory, it, metadata_directory),
        config_settings,
    )
