/*
 * device_imports.c
 *	  The writes of an import that the guard lets through, which are in C so that forcing begins and ends around them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "api/wishes.h"
#include "guard/transaction.h"
#include "ledger/query.h"
#include "ledger/version.h"

VERSIONED_FUNCTION(resched_force_card_numbers);
VERSIONED_FUNCTION(resched_force_devices);

/* (instance, jsonb) */
static Datum
run_forced(FunctionCallInfo fcinfo, Statement *write)
{
	Datum instance = instance_to_write_argument(fcinfo);

	force_begin(instance);
	QUERY_RUN(write, {TEXTOID, instance, false}, {JSONBOID, PG_GETARG_DATUM(1), false});
	force_end();
	PG_RETURN_VOID();
}

Datum
resched_force_card_numbers(PG_FUNCTION_ARGS)
{
	static Statement write = {
		.sql = "SELECT resched_internal.write_card_numbers($1, $2)", .writes = true, .keep = true};

	return run_forced(fcinfo, &write);
}

Datum
resched_force_devices(PG_FUNCTION_ARGS)
{
	static Statement write = {.sql = "SELECT resched_internal.write_devices($1, $2)", .writes = true, .keep = true};

	return run_forced(fcinfo, &write);
}
