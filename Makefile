EXTENSION = resched
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" resched.control)

MODULE_big = resched
OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*/*.c)))
DATA = $(wildcard sql/updates/*.sql)
DATA_built = build/resched--$(EXTVERSION).sql

PG_CPPFLAGS = -Isrc
PG_CFLAGS += -Wno-declaration-after-statement -fno-semantic-interposition
SHLIB_LINK = -Wl,--version-script=src/exports.map
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(OBJS): $(wildcard src/*/*.h)

$(DATA_built): $(sort $(wildcard sql/install/*.sql))
	mkdir -p build
	cat $^ >$@
