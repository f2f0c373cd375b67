/*
 * pins_text.c
 *	  A booking's devices, in the text that a container runtime wants.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"

#include "algo/value/pins.h"
#include "util/pg_allocator.h"
#include "util/resources_datum.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_cpuset);
VERSIONED_FUNCTION(resched_gpus);

Datum
resched_cpuset(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(pins_cpuset(&pg_allocator, resources_from_datum(PG_GETARG_DATUM(0)))));
}

Datum
resched_gpus(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(pins_gpus(&pg_allocator, resources_from_datum(PG_GETARG_DATUM(0)))));
}
