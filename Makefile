PYTHON ?= python3
BIN := .venv/bin
SGD ?= ../shared/data/dialogues/sgd

.PHONY: demo test lint benchmarks starter

demo: .venv/.run
	@$(BIN)/twinhead chat --draft < examples/chat.txt

test: .venv/.dev
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/.benchmarks
	$(BIN)/python benchmarks/training_speed.py $(SGD)/train.jsonl.gz
	$(BIN)/python benchmarks/dialogue_quality.py $(SGD)/test.jsonl.gz

starter: .venv/.run
	$(BIN)/twinhead train dialogue $(SGD)/train.jsonl.gz --valid $(SGD)/valid.jsonl.gz \
		--config examples/starter.toml --out src/twinhead/dialogue/starter --overwrite

.venv/.run: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0 --editable .
	@touch $@

.venv/.dev .venv/.benchmarks: .venv/.%: .venv/.run
	$(BIN)/pip install --quiet --editable ".[$*]"
	@touch $@
