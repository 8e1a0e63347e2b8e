#!/usr/bin/env bash
# Installs the built wheel, and then this commit from git with no Node.js in reach, each into a new
# environment outside the checkout. In both, the command must open the course in a browser.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$checkout/.venv/bin/python" -m venv environment
python=$scratch/environment/bin/python
cp -r "$checkout/tests" .
mkdir only-git
ln -s "$(command -v git)" "$(command -v uname)" only-git/

browser_test() {
  "$python" -c 'import sys, playground_widgets as w; assert w.__file__.startswith(sys.prefix)'
  PYTHONPATH=tests "$python" -m pytest --quiet --import-mode=importlib "tests/browser/test_first_minute.py$1"
}

wheels=("$checkout"/dist/*.whl)
"$python" -m pip install --quiet --no-compile "${wheels[-1]}[lab]" hypothesis playwright pytest
browser_test ""

"$python" -m pip uninstall --quiet --yes kernel-playground
PATH=$scratch/only-git DENO_DIR=$scratch/deno "$python" -m pip install --quiet --no-cache-dir "git+file://$checkout"
browser_test ::test_the_command_opens_the_course
