PYTHON ?= python3
BIN := .venv/bin

.PHONY: up libvirt test test-thorough test-compose test-guests test-kcp test-node test-exports test-guards soak soak-long bench bench-vms bench-shares bench-instructions bench-workers bench-scale bench-cache bench-failover bench-replay bench-page bench-bugs bench-containers bench-backups docs manifests kinds openapi reference lint format pins

up: .venv/ready  ## A whole local stack, in the foreground. Options go in ARGS.
	@$(BIN)/wakeline up $(ARGS)

libvirt: .venv/libvirt  ## Add the libvirt driver.
	@test -e .venv/libvirt || { echo "Install libvirt-dev, pkg-config and gcc first"; exit 1; }

test: .venv/ready .venv/libvirt  ## Every test but the long ones. Pytest's options go in ARGS.
	$(BIN)/pytest --numprocesses 4 --dist worksteal --durations 15 -m "not thorough" $(ARGS)

test-thorough: .venv/ready .venv/libvirt  ## A short soak, more searches, and the system tests on older NATS.
	$(BIN)/pytest --numprocesses 4 --dist worksteal -m thorough $(ARGS)

test-compose: .venv/ready  ## docker-compose.yml, on stand-in images. Needs root and debootstrap.
	$(BIN)/pytest tests/compose/check_compose.py $(ARGS)

test-guests: .venv/ready .venv/libvirt  ## A Debian guest on two libvirt hosts, with kills. Needs root.
	$(BIN)/pytest --timeout 7200 -o python_files='check_*.py' tests/guests $(ARGS)

test-kcp: .venv/ready  ## The manual's kcp steps, on the `kcp` program on PATH.
	$(BIN)/pytest tests/kcp/check_kcp.py $(ARGS)

test-node: .venv/ready  ## deploy/ in Pods, on a kubelet in a Debian guest. Needs root and debootstrap.
	$(BIN)/pytest tests/node/check_node.py $(ARGS)

test-exports: .venv/ready  ## Twenty exports of 1,500 VMs, on each version of NATS.
	$(BIN)/pytest tests/soak/check_exports.py $(ARGS)

test-guards: .venv/ready  ## Soaks with one guard switched off in each, which must fail.
	$(BIN)/pytest --numprocesses 2 tests/soak/check_guards.py $(ARGS)

soak: .venv/ready  ## 500 faults under load. Needs root. `ARGS=--help` lists the options.
	$(BIN)/python -m tests.soak $(ARGS)

soak-long: .venv/ready  ## Twenty such soaks, two at a time: 10,000 faults.
	seq 20 | xargs --max-procs 2 --replace $(BIN)/python -m tests.soak --seed {} $(ARGS)

bench: .venv/rivals  ## An operator with children, against controller-runtime and kopf.
	$(BIN)/python -m benchmarks.ordinary $(ARGS)

bench-vms: .venv/rivals  ## The VM controller, against a bare loop, controller-runtime and kopf.
	$(BIN)/python -m benchmarks.throughput $(ARGS)

bench-shares: .venv/ready  ## What each of four workers carries. `ARGS="--fleet 100000"` kills one.
	$(BIN)/python -m benchmarks.shares $(ARGS)

bench-instructions: .venv/rivals  ## Instructions a VM alone. Needs valgrind.
	$(BIN)/python -m benchmarks.instructions $(ARGS)

bench-workers: .venv/ready  ## 24 workers, and what a join or a leave disturbs.
	$(BIN)/python -m benchmarks.workers $(ARGS)

bench-scale: .venv/ready  ## More VMs, at rest, and from the log to a reconcile.
	$(BIN)/python -m benchmarks.scale $(ARGS)

bench-cache: .venv/ready  ## What a reconcile costs that reads from the cache.
	$(BIN)/python -m benchmarks.cached_reads $(ARGS)

bench-failover: .venv/ready  ## How long a crash or a restart interrupts the work.
	$(BIN)/python -m benchmarks.failover $(ARGS)

bench-replay: .venv/ready  ## Reconciles replayed a second, and the time to explore a VM's life.
	$(BIN)/python -m benchmarks.replay $(ARGS)

bench-page: .venv/ready  ## The web page in Chromium, at 20,000 VMs.
	$(BIN)/python -m benchmarks.page $(ARGS)

bench-bugs: .venv/ready  ## Explore each published bug and its fixed form in full, and print the table.
	$(BIN)/python -m benchmarks.published_bugs $(ARGS)

bench-containers: .venv/ready  ## Usage sampling and drift at 200 containers. Needs root.
	$(BIN)/python -m benchmarks.containers $(ARGS)

bench-backups: .venv/ready .venv/libvirt  ## A guest's backup and restore, beside qemu-img. Needs root.
	$(BIN)/python -m benchmarks.backups $(ARGS)

docs: .venv/ready  ## The manual as a site, in build/docs. Any warning fails it.
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --doctree-dir build/doctrees docs build/docs
	@echo "Open build/docs/index.html"

manifests: .venv/ready  ## Rewrite the generated files in deploy/.
	$(BIN)/wakeline manifests > deploy/crd.yaml
	$(BIN)/wakeline manifests --rbac > deploy/rbac.yaml
	$(BIN)/wakeline manifests --api-export-name wakeline > deploy/kcp/export.yaml

kinds: .venv/ready  ## Rewrite wakeline/kinds/ from the installed kubernetes package.
	$(BIN)/python -m tests.support.kinds

openapi: .venv/ready  ## Rewrite what the simulated API server takes from the real one's OpenAPI.
	$(BIN)/python -m tests.support.openapi

reference: .venv/ready  ## Rewrite docs/reference/commands.md.
	$(BIN)/python -m tests.support.reference > docs/reference/commands.md

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy examples
	$(BIN)/pyright --pythonpath $(BIN)/python
	$(BIN)/lint-imports --no-logo --no-cache

format: .venv/ready
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .

pins:  ## Rewrite requirements.txt with the newest versions. Needs uv.
	uv pip compile pyproject.toml --extra dev --extra otel --universal --python-version 3.11 --upgrade \
		--no-header --no-annotate --quiet --output-file requirements.txt

.venv/ready: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"Wakeline needs Python 3.11 or later: run make with PYTHON=python3.11")'
	@echo "Installing the dependencies into .venv, which takes a few minutes"
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --quiet --disable-pip-version-check -r requirements.txt --editable .
	@touch $@

.venv/rivals: .venv/ready
	$(BIN)/pip install --quiet --quiet --disable-pip-version-check matplotlib
	@touch $@

# The bindings compile against libvirt's headers. Without those, its tests are skipped.
.venv/libvirt: .venv/ready
	@if pkg-config --exists libvirt 2>/dev/null; then \
		$(BIN)/pip install --quiet --quiet --disable-pip-version-check --editable '.[libvirt]' \
		&& touch $@; fi
