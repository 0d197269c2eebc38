# Each target sets up $(VENV) by itself. Pass options as in `make run ARGS="--problem 3"`.
PYTHON ?= python3
VENV ?= .venv
# The extra that suits this machine's NVIDIA driver, if it has one. `make run CUDA_EXTRA=` leaves it out.
CUDA_EXTRA ?= $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA Version: *\(1[23]\)\..*/cuda\1/p')

BIN := $(VENV)/bin
GPU := $(addprefix $(VENV)/.with-,$(CUDA_EXTRA))

.PHONY: run test lint
.NOTPARALLEL:

run: $(VENV)/.installed $(GPU)
	@$(BIN)/python -m ceedpy bp $(ARGS)

test: $(VENV)/.with-test $(GPU)
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 8 $(ARGS)

lint: $(VENV)/.with-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@ $(VENV)/.installed
