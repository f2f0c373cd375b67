# Targets for working on resched; see docs/development.md.  Every server they start is a throwaway one.

export PG_CONFIG

SUBMAKE = $(MAKE) --no-print-directory

# Suites.  Each finds its files by wildcard; ONLY="a b" runs just those topics or features.

SUITES = unit regress pgtap isolation pytest
.PHONY: test $(SUITES)

# A fresh make for each suite, since PGXS may not have been there when this one started.
test:
	@scripts/install-packages test
	+@$(SUBMAKE) -s all
	+@failed=; for suite in $(SUITES); do \
		echo; echo "== make $$suite"; $(SUBMAKE) $$suite || failed="$$failed $$suite"; \
	done; \
	echo; if [ -n "$$failed" ]; then echo "Failed:$$failed"; exit 1; fi; echo "All suites passed."

# $(call chosen,PATTERN): the files that match PATTERN, in which % stands for the topic.
chosen = $(if $(ONLY),$(patsubst %,$(1),$(ONLY)),$(sort $(wildcard $(subst %,*,$(1)))))
# $(call by_feature,DIRECTORY,PATTERN): the same in the folders of DIRECTORY, where a folder's name stands for all its files.
by_feature = $(sort $(foreach name,$(or $(ONLY),*), \
	$(or $(wildcard $(1)/$(name)/$(subst %,*,$(2)) $(1)/*/$(subst %,$(name),$(2))),$(error there is no $(name) in $(1)))))
# $(call suite,FILES,COMMAND): COMMAND, unless there are no FILES for it.
suite = $(if $(1),$(2),echo "$@: no tests")

# No server include path: the algorithms must build without one.
UNIT_CFLAGS = -std=gnu11 -g -O1 -Wall -Wextra -Wshadow -Isrc -Itest/unit \
	-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT_PROGRAMS = $(patsubst test/unit/%.c,build/unit/%,$(call chosen,test/unit/test_%.c))
UNIT_SUPPORT = $(wildcard src/algo/*/*.c) $(filter-out test/unit/test_%,$(wildcard test/unit/*.c))

build/unit/%.o: %.c
	@mkdir -p $(@D)
	@$(CC) $(UNIT_CFLAGS) -MMD -MP -c -o $@ $<

build/unit/support.a: $(UNIT_SUPPORT:%.c=build/unit/%.o)
	@rm -f $@
	@$(AR) rcs $@ $^

$(UNIT_PROGRAMS): build/unit/%: build/unit/test/unit/%.o build/unit/support.a
	@$(CC) $(UNIT_CFLAGS) -o $@ $^ -lm

unit: $(UNIT_PROGRAMS)
	@$(call suite,$^,prove --exec '' $^)

# $(call installcheck,VARIABLES): one half of PGXS's installcheck, showing the differences if it fails.
installcheck = rm -rf build/$@; scripts/with-cluster $(SUBMAKE) -s installcheck $(1) || \
	{ cat build/$@/regression.diffs 2>/dev/null; exit 1; }

regress:
	+@$(call suite,$(REGRESS),$(call installcheck,REGRESS='$(or $(ONLY),$(REGRESS))' ISOLATION=))

isolation:
	+@$(call suite,$(ISOLATION),$(call installcheck,REGRESS= ISOLATION='$(or $(ONLY),$(ISOLATION))'))

PGTAP_FILES = $(call by_feature,test/pgtap,%.sql)

pgtap:
	+@$(call suite,$(PGTAP_FILES),scripts/with-cluster pg_prove --failures $(PGTAP_FILES))

PYTEST_FILES = $(call by_feature,test/python,test_%.py)

pytest:
	+@$(call suite,$(PYTEST_FILES),scripts/with-cluster scripts/python -m pytest $(PYTEST_FILES) $(PYTEST_ARGS))

# The storm at length, or with WORKLOAD=model the model test; pytest runs a short one of each.  max_connections also
# sizes the server's pool of serializable conflicts, which fills while a schema change holds clients up.

ATTEMPTS ?= 100000
CLIENTS ?= 12
WORKLOAD ?= builtin
CRASHES ?= 0
.PHONY: stress

# The C library then overwrites what is freed, so that a later use of it shows.
stress: export MALLOC_PERTURB_ = 165
stress:
ifeq ($(WORKLOAD),model)
	@scripts/install-packages stress
	+@PYTHONPATH=test scripts/with-cluster scripts/python -m model --steps $(ATTEMPTS) --seed $(or $(SEED),1) \
		$(if $(KEEP_GOING),--keep-going $(KEEP_GOING))
else
	@scripts/install-packages replay
	+@PYTHONPATH=test scripts/with-cluster -c max_prepared_transactions=$(CLIENTS) -c max_connections=$$(($(CLIENTS) * 20)) \
		scripts/python -m stress --workload $(WORKLOAD) --attempts $(ATTEMPTS) --seed $(or $(SEED),1) --clients $(CLIENTS) \
		--crashes $(CRASHES)
endif

# Benchmarks; ONLY="a b" runs just those cases.

ROUNDS ?= 3
.PHONY: bench

bench:
	@scripts/install-packages replay
	+@PYTHONPATH=.:scripts scripts/with-cluster scripts/python -m bench --rounds $(ROUNDS) $(ONLY)

# Not a suite: it tests the tests, and takes minutes.
.PHONY: mutants

mutants:
	@scripts/install-packages test
	+@$(SUBMAKE) -s all
	@scripts/python scripts/mutants.py $(ONLY)

# Linters.

LINTERS = lint-format lint-layers lint-warnings lint-tidy lint-shell lint-python
.PHONY: lint format $(LINTERS)

C_FILES = $(wildcard src/*/*.[ch] src/*/*/*.[ch] test/unit/*.[ch] test/fuzz/*.[ch])
SHELL_FILES = $(shell grep -rlE '^.!.*(/| )(ba)?sh$$' .ci scripts examples/shards)
TYPED_PYTHON = $(shell find $(wildcard scripts bench examples) -name '*.py')
LINT_CPPFLAGS = $(PG_CPPFLAGS) -Itest/unit -isystem $(includedir_server) -isystem $(includedir) -D_GNU_SOURCE
# PostgreSQL dictates the parameters of callbacks and SQL-callable functions.
SERVER_WARNINGS = -Wno-unused-parameter
RUFF = PATH="$$PATH:$(CURDIR)/build/tools/bin" ruff

lint:
	@scripts/install-packages lint
	+@$(SUBMAKE) -k $(LINTERS)

lint-format:
	@clang-format --dry-run -Werror $(C_FILES)

lint-layers:
	@scripts/check-layers src

# Compiled in full, since some warnings come only from the optimiser.
build/lint/%.o: %.c build/settings
	@mkdir -p $(@D)
	@$(CC) -O2 -fno-strict-aliasing -Wall -Wextra -Wshadow -Wmissing-prototypes -Werror \
		$(if $(filter src/algo/% test/%,$<),,$(SERVER_WARNINGS)) $(LINT_CPPFLAGS) -MMD -MP -c -o $@ $<

# How far the static analyzer follows each function.  This is clang's shallow figure; its deep one, 225000, takes three
# times as long.
ANALYZER_NODES ?= 75000

# The object stands for the headers that the file includes.
build/lint/%.tidy: %.c build/lint/%.o .clang-tidy
	@clang-tidy --quiet $< -- $(LINT_CPPFLAGS) -Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES) \
		>$@.log 2>&1 || { cat $@.log; exit 1; }
	@mv $@.log $@

lint-warnings: $(patsubst %.c,build/lint/%.o,$(filter %.c,$(C_FILES)))

lint-tidy: $(SOURCES:%.c=build/lint/%.tidy)

lint-shell:
	@shellcheck $(SHELL_FILES)

lint-python:
	@scripts/install-packages lint
	@$(RUFF) check --quiet
	@$(RUFF) format --quiet --diff
	@scripts/python -m mypy --no-error-summary $(TYPED_PYTHON)

format:
	@scripts/install-packages lint
	@clang-format -i $(C_FILES)
	@$(RUFF) check --quiet --select I --fix
	@$(RUFF) format --quiet

# The manual.

.PHONY: reference

# By way of build/, so that a failure leaves the page as it was.
reference: | build/
	@scripts/install-packages replay
	+@scripts/with-cluster scripts/python scripts/reference.py >build/reference.md
	@mv build/reference.md docs/reference.md

# Things to look at.

.PHONY: demo psql shards replay

demo:
	@scripts/install-packages build
	+@scripts/with-cluster psql -X -q <scripts/demo/tour.sql

psql:
	@scripts/install-packages build
	+@scripts/with-cluster scripts/demo/play

shards:
	@scripts/install-packages shards
	+@scripts/with-cluster sh -c 'examples/shards/create && exec psql -X'

# The outside data, which the repository does not hold.
export SHARED ?= ../shared

replay:
	+@scripts/replay-all "$(SHARED)/data"
