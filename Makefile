PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
LOWEST ?= .venv-lowest

.PHONY: run test quick lint lock lowest

run: $(INSTALLED)
	$(BIN)/bostrat run configs/quickstart.yaml

test: $(INSTALLED)
	$(BIN)/pytest -n auto

quick: $(INSTALLED)
	$(BIN)/pytest -n auto -m "not slow"

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(INSTALLED): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -c requirements.lock -e '.[dev]'
	touch $@

# Tests in an environment of its own, with each dependency and extra at the lower bound in pyproject.toml.
lowest:
	$(PYTHON) -m venv $(LOWEST)
	sed -n '/^dependencies = /,/^dev = /p' pyproject.toml | grep -oE '"[^" ]+>=[0-9.]+' \
		| sed -E 's/"|\[.*\]//g; s/>=/==/' > $(LOWEST)/bounds.txt
	$(LOWEST)/bin/pip install -c $(LOWEST)/bounds.txt -e '.[dev]'
	$(LOWEST)/bin/pytest -n auto

# Rebuilds .venv on the newest allowed versions and pins them. torch stays where the recipes were
# validated, and its CUDA libraries are left out, as torch pins those itself on each platform.
lock:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install $$(grep '^torch==' requirements.lock) -e '.[dev]'
	{ echo '# Regenerate with `make lock`.'; $(BIN)/pip freeze --all --exclude pip --exclude-editable \
		| sed -E -e 's/\+.*//' -e '/^(nvidia-|cuda-|triton==)/d'; } > requirements.lock
	touch $(INSTALLED)
