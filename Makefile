# "make && make install" and "make installcheck" are PGXS's.  The other targets are in scripts/*.mk.

EXTENSION = resched
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" resched.control)

MODULE_big = resched
SOURCES = $(sort $(wildcard src/*/*.c src/*/*/*.c))
OBJS = $(SOURCES:src/%.c=build/obj/%.o)
DATA = $(wildcard sql/updates/*.sql)
DATA_built = build/resched--$(EXTVERSION).sql
EXTRA_CLEAN = build

REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --outputdir=build/regress
ISOLATION = $(sort $(basename $(notdir $(wildcard test/specs/*.spec))))
ISOLATION_OPTS = --inputdir=test --outputdir=build/isolation
REGRESS_PREP = build/

PG_CPPFLAGS = -Isrc -DRESCHED_VERSION='"$(EXTVERSION)"' -idirafter scripts/compat
PG_CFLAGS += -Wno-declaration-after-statement -fno-semantic-interposition $(EXTRA_CFLAGS)
SHLIB_LINK = -Wl,--version-script=src/exports.map -lm
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))

# "make demo" and "make test" install PostgreSQL, so this file must be readable without it.
ifdef PGXS
include $(PGXS)

# A server that was built elsewhere, such as conda's, may name a compiler that is not here, and that compiler's warnings.
ifeq ($(shell command -v $(firstword $(CC))),)
CC = gcc
AR = ar
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))
endif
else
all install installcheck:
	$(error "$(PG_CONFIG) --pgxs" finds no PGXS. Run "scripts/install-packages build", or set PG_CONFIG)
clean:
	rm -rf build resched.so
endif

build/obj/%.o: src/%.c build/settings
	@mkdir -p $(@D)
	$(COMPILE.c) -MMD -MP -o $@ $<

# Changes only when the server or the flags do, so that objects made for another server are never linked.
build/settings: FORCE | build/
	@echo '$(EXTVERSION) $(VERSION) $(includedir_server) $(PG_CFLAGS)' >$@.$$$$; \
	if cmp -s $@.$$$$ $@; then rm $@.$$$$; else mv $@.$$$$ $@; fi

# The directory is a prerequisite so that removing or renaming a part counts as a change.
$(DATA_built): $(sort $(wildcard sql/install/*.sql)) sql/install | build/
	cat $(filter %.sql,$^) >$@

build/:
	mkdir -p $@

.PHONY: FORCE

include $(sort $(wildcard scripts/*.mk))
-include $(shell find $(wildcard build/obj build/unit build/lint build/fuzz/obj) /dev/null -name '*.d')
