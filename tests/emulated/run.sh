#!/usr/bin/env bash
# Runs pytest from Linux on x86-64 as if on another platform: `run.sh windows|arm PYTEST_ARGUMENTS`.
# It needs micromamba, and Wine or qemu-user. That platform's Python is kept in $EMULATED_DIR.
set -euo pipefail
cd "$(dirname "$0")/../.."
platform=$1
shift
folder=$(realpath --canonicalize-missing "${EMULATED_DIR:-.venv/emulated}/$platform")
version=3.13
# No nbval, and so no notebooks: it needs a library that Wine 8 lacks.
set -- --override-ini addopts=--import-mode=importlib -ra "$@"

# With conda's name for the platform, and the packages that Python needs there.
install_python() {
  [ -d "$folder/python" ] && return
  micromamba create --yes --quiet --prefix "$folder/python" --channel conda-forge \
    --platform "$1" "python=$version" "${@:2}" || { rm -rf "$folder/python"; exit 1; }
}

# With pip's arguments. pip reads environment markers as on this platform, not as on that one.
install_wheels() {
  cmp --quiet pyproject.toml "$folder/wheels/pyproject.toml" && return
  rm -rf "$folder/wheels"
  python -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' \
    <pyproject.toml >"$folder/requirements.txt"
  python -m pip install --quiet --no-compile --no-warn-conflicts --target "$folder/wheels" \
    --python-version "$version" --only-binary :all: --requirement "$folder/requirements.txt" \
    "array-api-strict<2.7" hypothesis pytest "$@"
  cp pyproject.toml "$folder/wheels"
}

windows() {
  install_python win-64
  rm -f "$folder/python/DLLs/_wmi.pyd" # it crashes Wine 8, and Python can do without
  install_wheels --platform win_amd64 colorama
  # Wine 8 lacks this function, and shutil copies without it.
  echo 'import _winapi; del _winapi.CopyFile2' >"$folder/wheels/sitecustomize.py"
  # Wine's own C runtime lacks functions that NumPy calls, so Microsoft's comes first.
  export WINEDLLOVERRIDES="mscoree,mshtml=;ucrtbase=n,b;winedbg.exe=d"
  export WINEPREFIX=$folder/prefix WINEDEBUG=-all
  [ -d "$WINEPREFIX" ] || wine winecfg -v win10
  # Python under Wine can use a pipe for its output, but not a file.
  PYTHONPATH="Z:$folder/wheels;Z:$PWD;Z:$PWD/widgets" WINEPATH="Z:$folder/python/Library/bin" \
    wine "$folder/python/python.exe" -m pytest "$@" </dev/null 2>&1 | cat
}

arm() {
  install_python linux-aarch64 sysroot_linux-aarch64=2.28 libstdcxx
  install_wheels --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64
  # Tests start sys.executable, which this machine can run only through qemu.
  cat >"$folder/python/bin/emulated" <<-END
	#!/bin/sh
	exec qemu-aarch64 -cpu neoverse-n1 -L "$folder/python/aarch64-conda-linux-gnu/sysroot" \\
	  -E LD_LIBRARY_PATH="$folder/python/lib" -0 "\$0" "$folder/python/bin/python$version" "\$@"
	END
  chmod +x "$folder/python/bin/emulated"
  PYTHONPATH="$folder/wheels:$PWD:$PWD/widgets" "$folder/python/bin/emulated" -m pytest "$@"
}

case $platform in
  windows | arm) "$platform" "$@" ;;
  *) echo "the platform is windows or arm, but got $platform" >&2 && exit 2 ;;
esac
