PYTHON ?= python3
BIN := .venv/bin
# Three workers keep two cores busy, since the live tests spend much of their time waiting.
PYTEST := $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

# The ROS wheels must never meet a sourced system ROS, or the start-up marker of another environment.
unexport PYTHONPATH LD_LIBRARY_PATH AMENT_PREFIX_PATH CMAKE_PREFIX_PATH _ROS_WHEELS_BOOTSTRAP_COMPLETE
# The tests start hundreds of processes, each of which would compile our source again.
unexport PYTHONDONTWRITEBYTECODE

BUILD_INPUTS := pyproject.toml $(wildcard cmake/* launch/* config/*.yaml src/*/setup.py src/*/*.xml src/*/*.perspective src/flywheel_msgs/*.txt src/flywheel_msgs/msg/*)

.PHONY: setup setup-dev demo lint pytest test test-slow

setup: .venv/installed
	$(BIN)/flywheel compile

setup-dev: .venv/installed-dev
	$(BIN)/flywheel compile --all

demo: setup
	$(BIN)/flywheel sim tour

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: setup-dev
	$(PYTEST) -m 'not slow'

test-slow: setup-dev
	$(PYTEST) -m slow

# Side by side, since a first run of mypy would leave a core idle for most of a minute.
test: .venv/installed-dev
	$(MAKE) --no-print-directory --jobs 2 lint pytest

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/pip install --editable .
	touch $@

.venv/installed-dev: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/pip install --editable '.[train,synthesis,dev]'
	touch .venv/installed $@
