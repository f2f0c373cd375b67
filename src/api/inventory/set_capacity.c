/*
 * set_capacity.c
 *	  set_capacity(), which is in C so that forcing begins and ends around one write.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "api/common/args.h"
#include "api/common/srf.h"
#include "guard/change/xact_state.h"
#include "util/catalog.h"
#include "util/resources_datum.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_set_capacity);

/* (instance, amount, during, force) */
Datum
resched_set_capacity(PG_FUNCTION_ARGS)
{
	static Statement write = {.sql = "SELECT resched_internal.set_capacity($1, $2, $3)", .writes = true, .keep = true};
	Datum instance = instance_to_write_argument(fcinfo);
	Datum amount = required_argument(ARG(1), "amount");
	NullableDatum during = PG_ARGISNULL(2) ? NULL_CELL : window_cell(window_argument(ARG(2)));
	bool force = flag_argument(ARG(3));

	resources_check_units(resources_from_datum(amount));
	if (force)
		force_begin(instance);
	QUERY_RUN(&write, {TEXTOID, instance, false}, {resources_type(), amount, false}, argument_of(TSTZRANGEOID, during));
	if (force)
		force_end();
	PG_RETURN_VOID();
}
