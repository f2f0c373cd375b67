# Targets for working on resched; see docs/development.md.  Every server they start is a throwaway one.

export PG_CONFIG

# Debian's Python modules are visible only to Debian's interpreter, which need not be the first on PATH.
PYTHON3 ?= $(firstword $(wildcard /usr/bin/python3) python3)
export PYTHONPYCACHEPREFIX = $(CURDIR)/build/pycache

SUBMAKE = $(MAKE) --no-print-directory

# Suites.  Each finds its files by wildcard; ONLY="a b" runs just those topics.

SUITES = unit regress pgtap isolation pytest
.PHONY: $(SUITES)

# $(call chosen,PATTERN): the files that match PATTERN, in which % stands for the topic.
chosen = $(if $(ONLY),$(patsubst %,$(1),$(ONLY)),$(sort $(wildcard $(subst %,*,$(1)))))
# $(call suite,FILES,COMMAND): COMMAND, unless there are no FILES for it.
suite = $(if $(1),$(2),echo "$@: no tests")

# No server include path: the core must build without one.
UNIT_CFLAGS = -std=gnu11 -g -O1 -Wall -Wextra -Wshadow -Isrc -Itest/unit \
	-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT_PROGRAMS = $(patsubst test/unit/%.c,build/unit/%,$(call chosen,test/unit/test_%.c))
UNIT_SUPPORT = $(wildcard src/core/*.c) $(filter-out test/unit/test_%,$(wildcard test/unit/*.c))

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

PGTAP_FILES = $(call chosen,test/pgtap/%.sql)

pgtap:
	+@$(call suite,$(PGTAP_FILES),scripts/with-cluster pg_prove --failures $(PGTAP_FILES))

PYTEST_FILES = $(call chosen,test/python/test_%.py)

pytest:
	+@$(call suite,$(PYTEST_FILES),scripts/with-cluster $(PYTHON3) -m pytest $(PYTEST_FILES) $(PYTEST_ARGS))
