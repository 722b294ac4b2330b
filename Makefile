PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 11, 5))'
export PATH := $(BIN):$(PATH)

# PyTorch's build, such as cpu or cu126. By default it is PyPI's.
TORCH ?=
UV := .venv/bin/uv pip install --python .venv/bin/python --constraints requirements.lock
UV += $(if $(TORCH),--torch-backend $(TORCH) --reinstall-package torch --reinstall-package torchvision)
# If Python may not cache bytecode, every stage compiles PyTorch anew. So make's commands may, and
# an environment that is installed for use outside make is compiled at once.
unexport PYTHONDONTWRITEBYTECODE
UV += $(if $(and $(PYTHONDONTWRITEBYTECODE),$(filter install,$(or $(MAKECMDGOALS),install))),--compile-bytecode)

# uv ignores pip's settings, such as a mirror, so pip takes over if it fails. pip also installs
# OpenCV's desktop build, which needs libGL, and which the headless one then overwrites.
define install_project
$(UV) --editable '$(1)' || { test -z "$(TORCH)" && \
	echo "uv could not install requirements.lock, so pyproject.toml's ranges are used. Results may round differently." && \
	.venv/bin/pip install --editable '$(1)' && \
	.venv/bin/pip install --force-reinstall --no-deps opencv-python-headless; }
endef

.PHONY: install dev repro ui check test probes lint lock

install: .venv/installed

# With the tools for tests and linting.
dev: .venv/dev

# A virtual environment holds its own path, so one that was moved is made anew.
ifneq ($(shell cat .venv/installed 2>/dev/null),$(CURDIR)$(TORCH))
.PHONY: .venv/installed
endif

.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) $(NEW_ENOUGH) || { echo "This needs Python 3.11.5 or newer: make PYTHON=python3.11"; exit 1; }
	grep -qsF "$(CURDIR)/.venv" .venv/bin/activate && .venv/bin/python $(NEW_ENOUGH) || $(PYTHON) -m venv --clear .venv
	.venv/bin/pip install --quiet 'uv>=0.9'
	$(call install_project,.)
	echo "$(CURDIR)" > $@

.venv/dev: .venv/installed
	$(call install_project,.[dev])
	touch $@

repro: install
	@# A ZIP download is no git repository, and DVC must be told so.
	@test -e .git || .venv/bin/dvc config --local core.no_scm true
	@# dvc.lock describes this machine's data/, and DVC refuses one that git ignores. So where
	@# there is none, the one that this makes is kept under data/, and git's status stays clean.
	@if test -e dvc.lock; then .venv/bin/dvc repro; else \
		trap 'mv -f dvc.lock data/dvc-lock.yaml 2>/dev/null' EXIT; trap 'exit 130' INT; \
		mv data/dvc-lock.yaml dvc.lock 2>/dev/null; .venv/bin/dvc repro; fi

ui: install
	.venv/bin/medvqa-repro ui

# The linters and the quick tests.
check: lint
	.venv/bin/pytest --numprocesses 2 --dist loadfile -m 'not slow'

test: dev
	.venv/bin/pytest --numprocesses 2 --dist loadfile

# Stores the probes of raised revisions, and accepts a refactor; see docs/architecture.md.
probes: dev
	OMP_NUM_THREADS=1 PYTHONPATH=tests .venv/bin/python -m probes

lint: dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/lint-imports
	.venv/bin/mypy

# Pins what a fresh install picks today.
lock:
	$(PYTHON) -m venv --clear build/lock
	build/lock/bin/pip install --editable '.[dev]'
	{ head -n 1 requirements.lock; build/lock/bin/pip freeze --exclude-editable; } > requirements.tmp
	mv requirements.tmp requirements.lock
