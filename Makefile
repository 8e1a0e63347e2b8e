# Each target sets up what it needs in .venv. Choose the Python with `make PYTHON=python3.12 ...`.
PYTHON ?= python3
# For `make gpu`: the driver's CUDA version, 12 or 13.
CUDA ?= 13
BIN := $(CURDIR)/.venv/bin
BUNDLE := widgets/playground_widgets/static/workbench.js
# In a container people are often root, which JupyterLab refuses unless told.
AS_ROOT := $(if $(filter 0,$(shell id -u)),--allow-root)
export PATH := $(BIN):$(PATH)

.PHONY: lab test lint bench bench-widgets gpu notebooks screenshot wheel

lab: .venv/lab.installed $(BUNDLE)
	"$(BIN)/jupyter" lab notebooks --LabApp.default_url=/lab/tree/01_custom_op.ipynb $(AS_ROOT) $(LAB_FLAGS)

test: .venv/lab.installed .venv/test.installed .venv/frameworks.installed $(BUNDLE)
	"$(BIN)/pytest" --numprocesses 3 --dist loadfile

lint: .venv/dev.installed
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"
	cd widgets/frontend && deno task check

bench: .venv/bench.installed
	"$(BIN)/python" benchmarks/eager.py; eager=$$?; echo; \
	"$(BIN)/python" -m benchmarks.kernels $(BENCH_FLAGS) && exit $$eager

bench-widgets: .venv/lab.installed .venv/test.installed $(BUNDLE)
	"$(BIN)/python" benchmarks/repaint.py; repaint=$$?; echo; \
	"$(BIN)/python" benchmarks/memory.py && exit $$repaint

gpu: .venv/test,bench,cuda$(CUDA).installed
	"$(BIN)/python" -c "import playground; playground.device('cuda')"
	-"$(BIN)/python" -m pip install --quiet "jax[cuda$(CUDA)]"
	"$(BIN)/pytest" tests/cuda tests/ops notebooks/10_cpu_and_gpu.ipynb; tests=$$?; \
	"$(BIN)/python" -m benchmarks.gpu $(BENCH_FLAGS) && exit $$tests

notebooks: .venv/lab.installed $(BUNDLE)
	"$(BIN)/python" notebooks/refresh.py

screenshot: .venv/lab.installed .venv/test.installed $(BUNDLE)
	"$(BIN)/python" tests/browser/screenshot.py docs/workbench.png

wheel: .venv/dev.installed
	"$(BIN)/python" -m build

.venv/created:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	touch $@

# Compiling all of PyTorch's and JAX's modules ahead would take longer than the rest of the install.
.venv/%.installed: pyproject.toml | .venv/created
	"$(BIN)/python" -m pip install --quiet --no-compile --editable ".[$*]"
	touch $@

# Installing bundles the front end. This does it again after a change.
$(BUNDLE): $(wildcard widgets/frontend/* widgets/frontend/*/*) | .venv/lab.installed
	"$(BIN)/python" -m pip install --quiet --no-deps --editable .
	touch $@
