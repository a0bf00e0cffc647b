# PYTHON=path/to/python uses that environment as it is. Otherwise the targets set up .venv first.
ifeq ($(origin PYTHON),undefined)
PYTHON := .venv/bin/python
READY := .venv/.installed
endif
SYSTEM_PYTHON ?= python3
SWEEP ?= table1
ARGS ?=

# With no NVIDIA driver, torch's CPU build saves several gigabytes. TORCH= names another build.
TORCH ?= torch==2.13.0
TORCH_INDEX ?= $(if $(shell command -v nvidia-smi),,https://download.pytorch.org/whl/cpu)
GET_TORCH = .venv/bin/pip install -qqq --no-deps '$(TORCH)'

.PHONY: install demo sweep test lint bench bench-gpu results

install: $(READY)

.venv/.installed: pyproject.toml
	@$(SYSTEM_PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 14) else \
	"qa_lightning needs Python 3.11 to 3.13, not %d.%d: try make SYSTEM_PYTHON=python3.12 ..." % sys.version_info[:2])'
	$(SYSTEM_PYTHON) -m venv .venv
	@echo "Installing $(TORCH) and the other dependencies; this takes a minute or two."
ifneq ($(TORCH_INDEX),)
	@# A wheel that pip has on disk comes first. If the index is out of reach, pip's own serves below.
	@$(GET_TORCH) --no-index 2>/dev/null || $(GET_TORCH) --retries 1 --timeout 30 --index-url $(TORCH_INDEX) || true
endif
	@.venv/bin/pip install -qq '$(TORCH)' -e '.[dev]'
	@touch $@

demo: $(READY)
	$(PYTHON) -m qa_lightning sweep demo out=runs/demo

sweep: $(READY)
	$(PYTHON) -m qa_lightning sweep $(SWEEP) $(ARGS)

test: $(READY)
	$(PYTHON) -m pytest -q -n auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: $(READY)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	$(PYTHON) -c 'from importlinter.cli import lint_imports_command as main; main()'

bench: $(READY)
	$(PYTHON) -m benchmarks $(ARGS)

# For anyone with a card. REHEARSE=1 tries the same commands on the CPU, with toy data.
bench-gpu: $(READY)
	$(PYTHON) -m pytest -q tests/models -k gpu
	$(PYTHON) -m benchmarks $(if $(REHEARSE),--device cpu --rehearse,--device gpu) --batch-size 100 $(ARGS) training table1

results: $(READY)
	$(PYTHON) -m benchmarks.results $(ARGS)
