# Fuzzing, for FUZZ_SECONDS a target.  The server that some of them need runs under sanitizers too.

FUZZ_SECONDS ?= 15
FUZZ_TARGETS = $(basename $(notdir $(call chosen,test/fuzz/seeds/%.txt)))
FUZZ_PROGRAMS = $(patsubst test/fuzz/%.c,build/fuzz/%,$(wildcard test/fuzz/fuzz_*.c))
FUZZ_CFLAGS = -std=gnu11 -g -O1 -Wall -Isrc -Itest/unit -I$(includedir) \
	-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
.PHONY: fuzz fuzz-here

fuzz:
	@scripts/install-packages fuzz
	+@scripts/with-sanitizers scripts/in-copy sanitize EXTRA_CFLAGS='$(SANITIZERS)' fuzz-here

fuzz-here: $(FUZZ_PROGRAMS)
	+@scripts/with-cluster scripts/fuzz $(FUZZ_SECONDS) $(or $(SEED),1) $(FUZZ_TARGETS)

build/fuzz/obj/%.o: %.c
	@mkdir -p $(@D)
	@clang $(FUZZ_CFLAGS) -MMD -MP -c -o $@ $<

$(FUZZ_PROGRAMS): build/fuzz/%: build/fuzz/obj/test/fuzz/%.o $(UNIT_SUPPORT:%.c=build/fuzz/obj/%.o)
	@clang $(FUZZ_CFLAGS) -fsanitize=fuzzer -o $@ $^ -L$(libdir) -lpq -lm
