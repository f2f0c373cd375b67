# The suites on other servers, and under sanitizers.

VERSIONS ?= 14 15 16 17 18
.PHONY: matrix sanitize

# $(call on_postgres,MAJOR): make, in a copy, for conda-forge's server of that version and with warnings as errors.
on_postgres = pg_config=$$(scripts/fetch-postgres $(1)) && RESCHED_PRIVATE_PREFIX=1 \
	scripts/in-copy $(1) PG_CONFIG=$$pg_config EXTRA_CFLAGS=-Werror

matrix:
	@scripts/install-packages test
	+@$(SUBMAKE) -k $(VERSIONS:%=matrix-%)

matrix-%: | build/
	+@if ($(call on_postgres,$*) $(or $(GOAL),test)) >build/$@.log 2>&1; then echo "PostgreSQL $*: passed; see build/$@.log"; \
	else tail -n 60 build/$@.log; echo "PostgreSQL $*: FAILED; see build/$@.log"; exit 1; fi

# Under the server's -fwrapv, signed overflow would go unreported.
SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -fno-wrapv -O1

sanitize:
	@scripts/install-packages test
	+@scripts/with-sanitizers scripts/in-copy sanitize EXTRA_CFLAGS='$(SANITIZERS)' SUITES='regress pgtap isolation pytest' \
		$(or $(GOAL),test)

FROM ?= 14
TO ?= 18
.PHONY: pg-upgrade

pg-upgrade:
	@scripts/install-packages test
	+@$(call on_postgres,$(FROM)) -s install
	+@$(call on_postgres,$(TO)) -s install
	+@export OLD_BINDIR=$$(dirname "$$(scripts/fetch-postgres $(FROM))"); \
	$(call on_postgres,$(TO)) pytest PYTEST_FILES=test/lifecycle/test_pg_upgrade.py
