/*
 * block.c
 *	  Taking an instance, or part of one, out of service.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "api/common/args.h"
#include "api/common/srf.h"
#include "guard/change/xact_state.h"
#include "tables/builtin/acl.h"
#include "util/catalog.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_block);

/* (instance, during, demand, force) */
Datum
resched_block(PG_FUNCTION_ARGS)
{
	static Statement insert = {
		.sql = "INSERT INTO resched.bookings (instance, during, demand, exclusive, state)"
			   " VALUES ($1, $2, $3, $3 IS NULL, 'blocked') RETURNING " BOOKING_RESULT,
		.writes = true,
		.keep = true,
	};
	Rows rows = rows_begin(fcinfo);
	bool force = flag_argument(ARG(3));
	Datum instance;
	QueryResult result;

	require_admin("block an instance");
	instance = instance_to_write_argument(fcinfo);
	window_argument(ARG(1));
	if (force)
		force_begin(instance);
	result = QUERY_RUN(&insert,
					   {TEXTOID, instance, false},
					   {TSTZRANGEOID, PG_GETARG_DATUM(1), false},
					   argument_of(resources_type(), ARG(2)));
	if (force)
		force_end();
	require_rows_written(result.count, 1);
	rows_add_result(&rows, &result);
	return (Datum) 0;
}
