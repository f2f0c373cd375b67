/*
 * capacity.c
 *	  set_capacity(), which is in C so that forcing begins and ends around one write.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"

#include "api/wishes.h"
#include "guard/transaction.h"
#include "ledger/amounts.h"
#include "ledger/catalog.h"
#include "ledger/query.h"
#include "ledger/version.h"

VERSIONED_FUNCTION(resched_set_capacity);

/* (instance, amount, during, force) */
Datum
resched_set_capacity(PG_FUNCTION_ARGS)
{
	static Statement write = {
		.sql = "SELECT resched_internal.write_capacity($1, $2, $3)", .writes = true, .keep = true};
	Datum instance = instance_to_write_argument(fcinfo);
	Datum amount = required_argument(fcinfo, 1, "amount");
	Span span = future_argument(fcinfo, 2, GetCurrentTransactionStartTimestamp());
	bool force = flag_argument(fcinfo, 3);

	resources_check_units(resources_from_datum(amount));
	if (force)
		force_begin(instance);
	QUERY_RUN(&write,
			  {TEXTOID, instance, false},
			  {resources_type(), amount, false},
			  {TSTZRANGEOID, span_to_range(span, TIME_TIMESTAMPTZ), false});
	if (force)
		force_end();
	PG_RETURN_VOID();
}
