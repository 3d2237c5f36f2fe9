PYTHON ?= python3
BIN := .venv/bin
LAB_TOOLS := mmdebstrap runc ip ssh gpg gpg-agent rpmbuild createrepo_c
LAB_PACKAGES := mmdebstrap runc iproute2 openssh-client gpg gpg-agent rpm createrepo-c
SHELL_FILES = $(sort $(shell find src -name '*.sh'; grep -rIlxE '.!/(bin|lab)/sh' .ci src --exclude='*.py'))
# slipcover stops watching a line once it has run. coverage.py doubles the time on Python 3.11.
COVERED_PYTEST = $(BIN)/python -m slipcover --source src/kubehop --json --out .coverage-$@.json -m pytest
WHOLE_OUTPUTS := $(if $(filter output-sync,$(.FEATURES)),--output-sync)

REAL_PARTS = -m 'real and not e2e and not faults'

.PHONY: test lint test-logic test-parts parts-of-nodes other-parts test-cluster e2e faults
.PHONY: demo bench setup lab-packages browser

# The quick parts run three at a time, since real parts wait half of the time. The cluster then has
# the machine to itself.
test: setup browser
	rm -f .coverage-*.json
	$(MAKE) --jobs 3 $(WHOLE_OUTPUTS) other-parts parts-of-nodes lint test-logic
	$(BIN)/python -m tests.coverage_report .coverage-*.json
	$(BIN)/pytest tests/cluster -m 'not long'

# The grep finds a test file that imports another. What they share belongs in a plain module.
lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/shellcheck $(SHELL_FILES)
	$(BIN)/lint-imports
	! grep -rnE --include='*.py' '^ *(from|import) +tests\S*\.test_' tests benchmarks

test-logic: .venv/installed
	$(COVERED_PYTEST) -m 'not real and not e2e and not faults'

# In two shares, so that the jobs of `make test` end at about the same time.
test-parts: other-parts parts-of-nodes

parts-of-nodes: .venv/installed
	$(COVERED_PYTEST) $(REAL_PARTS) tests/restore tests/host

other-parts: .venv/installed
	$(COVERED_PYTEST) $(REAL_PARTS) --ignore tests/restore --ignore tests/host --ignore tests/cluster

test-cluster: setup
	@$(BIN)/python -m kubehop.lab.prerequisites
	$(BIN)/pytest tests/cluster

e2e: LAB_TOOLS += qemu-system-x86_64 mkfs.ext4 buildah lua5.1
e2e: LAB_PACKAGES += --no-install-recommends qemu-system-x86 e2fsprogs buildah lua5.1
# `make e2e K=EXPRESSION` runs the scenarios whose names match.
e2e: setup
	@$(BIN)/python -m kubehop.lab.prerequisites
	$(BIN)/pytest -m e2e -k '$(K)'

# `make faults K=three` and `K=single` choose the control plane.
faults: setup
	@$(BIN)/python -m kubehop.lab.prerequisites
	$(BIN)/pytest -m faults -k '$(K)'

demo: setup
	$(BIN)/kubehop demo

# kubehop against kubeadm's documented procedure, on two labs in turn.
# `make bench AGAINST=COMMIT ROUNDS=3` compares with an earlier commit instead.
bench: setup
	@$(BIN)/python -m kubehop.lab.prerequisites
	$(BIN)/python -m benchmarks.twin_labs $(AGAINST:%=--against %) $(ROUNDS:%=--rounds %)

setup: .venv/installed lab-packages

# Compiled as an installed wheel is, even where Python may not write bytecode by itself.
.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[lab,operator,dev]'
	$(BIN)/python -m compileall -q src
	touch $@

# Where they cannot be installed, the tests and the demo say what is missing.
lab-packages:
	@[ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null || exit 0; \
	for tool in $(LAB_TOOLS); do \
	    command -v $$tool >/dev/null && continue; \
	    apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq $(LAB_PACKAGES); \
	    exit; \
	done

# The reports are tested in Chromium. After lab-packages, since apt runs one at a time.
browser: lab-packages
	@[ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null || exit 0; \
	command -v chromium >/dev/null && exit 0; \
	apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
	    apt-get install -qq --no-install-recommends chromium fonts-dejavu-core
