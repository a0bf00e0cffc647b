# PYTHON=path/to/python uses that environment as it is. Otherwise the targets set up .venv first.
ifeq ($(origin PYTHON),undefined)
PYTHON := .venv/bin/python
READY := .venv/.installed
endif
SYSTEM_PYTHON ?= $(if $(shell command -v python3.14),python3.14,python3)
SWEEP ?= table1
ARGS ?=

# qa_lightning/install.py chooses torch's build. TORCH_BUILD=, TORCH= and TORCH_INDEX= overrule it.
given = $(filter-out undefined,$(origin $(1)))
TORCH_OPTIONS = $(strip $(if $(TORCH_BUILD),--build '$(TORCH_BUILD)') $(if $(TORCH),--torch '$(TORCH)') \
	$(if $(call given,TORCH_INDEX),--index '$(TORCH_INDEX)'))

.PHONY: install demo sweep test lint bench bench-gpu results builtin

install: $(READY)

# `make install` with a choice of torch installs again.
ifneq ($(and $(TORCH_OPTIONS),$(filter install,$(MAKECMDGOALS))),)
.PHONY: .venv/.installed
endif

.venv/.installed: pyproject.toml
	@$(SYSTEM_PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 14) else \
	"qa_lightning needs Python 3.14, not %d.%d: try make SYSTEM_PYTHON=path/to/python3.14 ..." % sys.version_info[:2])'
	$(SYSTEM_PYTHON) -m venv .venv
	@.venv/bin/python -m qa_lightning.install --pip .venv/bin/pip $(TORCH_OPTIONS)
	@echo "Installing the other dependencies; this takes a minute or two."
	@.venv/bin/pip install -qq -e '.[dev]'
	@touch $@

demo: $(READY)
	$(PYTHON) -m qa_lightning sweep demo out=runs/demo

sweep: $(READY)
	$(PYTHON) -m qa_lightning sweep $(SWEEP) $(ARGS)

# Three workers keep two cores busy, as some tests wait on a server or a signal.
test: $(READY)
	$(PYTHON) -m pytest -q -n 3 --dist worksteal $(ARGS)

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

# Rebuilds builtin:fast. A stopped build resumes.
builtin: $(READY)
	test -d runs/builtin/teacher || $(PYTHON) -m qa_lightning export hf:deepset/tinyroberta-squad2 runs/builtin/teacher --onnx
	$(PYTHON) -m qa_lightning.run model=builtin_fast teacher=runs/builtin/teacher logger=csv out=runs/builtin/student $(ARGS)
	rm -rf runs/builtin/fast
	$(PYTHON) -m qa_lightning export runs/builtin/student runs/builtin/fast --onnx
	rm -f qa_lightning/builtin/fast/*.safetensors
	cp runs/builtin/fast/*.safetensors runs/builtin/fast/*.onnx runs/builtin/fast/*.json qa_lightning/builtin/fast

results: $(READY)
	$(PYTHON) -m benchmarks.results $(ARGS)
