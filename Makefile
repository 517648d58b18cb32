# Every target makes the virtual environment if it is missing. It needs git, and the Python of .python-version.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
WORKERS ?= 2
MINIO := $(CURDIR)/build/minio
# Python compiles the modules that are used, once. pip would take minutes to compile all of them.
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(PATH):$(MINIO)/bin
# Where a Linux machine without an NVIDIA GPU gets PyTorch's CPU build, which is gigabytes smaller. Empty: never.
TORCH_CPU_INDEX ?= https://download.pytorch.org/whl/cpu

.PHONY: install demo test pytest lint bench minio constraints

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip
	sh deploy/install-cpu-torch.sh $(BIN)/python '$(TORCH_CPU_INDEX)'
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev,bench]'
	touch $@

# Only a folder that an earlier demo made is cleared.
demo: install
	if [ -d demo/inbox/production/night-1 ]; then rm -rf demo; fi
	$(BIN)/idpad demo demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test: lint pytest

pytest: install
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadgroup

bench: install minio
	$(BIN)/python benchmarks/speed.py

# The S3 server of the benchmarks and of some tests.
minio:
	@command -v minio >/dev/null || micromamba create --quiet --yes --prefix "$(MINIO)" --channel conda-forge minio-server \
	  || { echo "MinIO is needed. Put minio on PATH, or micromamba, which installs it." >&2; exit 1; }

# CUDA's packages differ by platform, and torch pins them itself.
constraints: install
	$(BIN)/pip freeze --exclude-editable | grep -viE '^(nvidia-|cuda-|triton)' | sed 's/+cpu$$//' > constraints.txt
