/*
 * force.c
 *	  Letting a table's owner record a fact that exceeds its limit.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "utils/builtins.h"

#include "api/common/args.h"
#include "guard/change/xact_state.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_force);

/* (statement) */
Datum
resched_force(PG_FUNCTION_ARGS)
{
	const char *statement = TextDatumGetCString(required_argument(ARG(0), "statement"));
	uint64 rows;

	force_begin_as_owner();
	SPI_connect();
	require_valid(SPI_execute(statement, false, 0) >= 0,
				  "this kind of statement cannot be forced",
				  "Give an INSERT, UPDATE, DELETE or MERGE.");
	rows = SPI_processed;
	SPI_finish();
	force_end();
	PG_RETURN_INT64(rows);
}
