# Each target sets up what it needs in .venv. Choose the Python with `make PYTHON=python3.12 ...`.
PYTHON ?= python3
# For `make gpu`: the driver's CUDA version, 12 or 13. A card before Turing needs 12.
CUDA ?= 13
# For `make test`: how many processes share the tests.
WORKERS ?= 2
BIN := $(CURDIR)/.venv/bin
GPU_BIN := $(CURDIR)/.venv/cuda$(CUDA)/bin
COLAB := $(CURDIR)/.venv/colab
BUNDLE := widgets/playground_widgets/static/workbench.js
# In a container people are often root, which JupyterLab refuses unless told.
AS_ROOT := $(if $(filter 0,$(shell id -u)),--allow-root)
# For `make test-emulated`: what qemu has time for.
ARM_SLICE := test_gallery.py compiler/test_stopping.py::test_ctrl_c $(patsubst %,compiler/test_%.py,fma semantics symbols)
export PATH := $(BIN):$(PATH)

.PHONY: environment lab test test-colab test-emulated lint bench bench-widgets gpu notebooks screenshot wheel

lab: .venv/lab.installed $(BUNDLE)
	"$(BIN)/kernel-playground" notebooks/01_custom_op.ipynb $(AS_ROOT) $(LAB_FLAGS)

test: .venv/lab.installed .venv/test.installed .venv/frameworks.installed $(BUNDLE)
	"$(BIN)/pytest" --numprocesses $(WORKERS) --dist loadfile $(TEST_FLAGS)

# The CUDA tests' tools exist only for Linux.
ifeq ($(shell uname),Linux)
test: .venv/nvrtc.installed .venv/mocked-cupy/installed
endif

# All that the checks need, in one run of pip, so that they can then run side by side.
environment: | .venv/created
	"$(BIN)/python" -m pip install --quiet --no-compile --editable ".[dev,lab,test,frameworks,nvrtc]"
	touch $(patsubst %,.venv/%.installed,dev lab test frameworks nvrtc) $(BUNDLE)

test-colab: .venv/lab.installed .venv/test.installed .venv/colab/installed $(BUNDLE)
	PYTHONPATH="$(COLAB)" JUPYTER_PATH="$(COLAB)/share/jupyter" "$(BIN)/pytest" @tests/colab/tests.args

test-emulated: $(BUNDLE)
	tests/emulated/run.sh windows @tests/library.args; windows=$$?; \
	tests/emulated/run.sh arm $(ARM_SLICE:%=tests/%) && exit $$windows

lint: .venv/dev.installed
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"
	cd widgets/frontend && deno task check

bench: .venv/bench.installed
	"$(BIN)/python" benchmarks/eager.py; eager=$$?; echo; \
	"$(BIN)/python" benchmarks/checker.py || exit; echo; \
	"$(BIN)/python" -m benchmarks.cuda_c; cuda_c=$$?; echo; \
	"$(BIN)/python" -m benchmarks.kernels $(BENCH_FLAGS) && exit $$((eager | cuda_c))

bench-widgets: .venv/lab.installed .venv/test.installed $(BUNDLE)
	"$(BIN)/python" benchmarks/repaint.py; repaint=$$?; echo; \
	"$(BIN)/python" benchmarks/memory.py && exit $$repaint

gpu: .venv/cuda$(CUDA)/installed
	"$(GPU_BIN)/python" -c "import playground; playground.device('cuda')"
	"$(GPU_BIN)/pytest" tests/cuda tests/ops notebooks/10_cpu_and_gpu.ipynb; tests=$$?; \
	"$(GPU_BIN)/python" -m benchmarks.gpu $(BENCH_FLAGS) && exit $$tests

notebooks: .venv/lab.installed $(BUNDLE)
	"$(BIN)/python" tools/refresh_notebooks.py

screenshot: .venv/lab.installed .venv/test.installed $(BUNDLE)
	"$(BIN)/python" tests/browser/screenshot.py docs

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

# Packages for CUDA 12 and 13 break each other, so each has an environment of its own.
.venv/cuda12/installed .venv/cuda13/installed: .venv/cuda%/installed: pyproject.toml | .venv/created
	"$(BIN)/python" -m venv $(@D)
	$(@D)/bin/python -m pip install --no-compile --editable ".[test,cuda$*,peers$*]"
	touch $@

# Only tests/cuda/real_cupy sees it. It is pinned, as the mock replaces private parts of it.
.venv/mocked-cupy/installed: | .venv/created
	"$(BIN)/python" -m pip install --quiet --no-compile --no-deps --target $(@D) cupy-cuda13x==14.2.0
	touch $@

# Laid over the main environment, which takes seconds where another would take a minute.
.venv/colab/installed: tests/colab/pins.txt | .venv/created
	rm -rf $(@D)
	"$(BIN)/python" -m pip install --quiet --no-compile --no-deps --target $(@D) --requirement $<
	touch $@

# Installing bundles the front end. This does it again after a change.
$(BUNDLE): $(wildcard widgets/frontend/* widgets/frontend/*/*) | .venv/lab.installed
	"$(BIN)/python" -m pip install --quiet --no-deps --editable .
	touch $@
