/*
 * args.c
 *	  Reading the arguments of SQL functions.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "api/common/args.h"
#include "tables/builtin/acl.h"
#include "util/resources_datum.h"

Datum
required_argument(FunctionCallInfo fcinfo, int position, const char *name)
{
	if (PG_ARGISNULL(position))
		ereport(ERROR,
				errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"%s\" must not be null", name),
				errhint("Pass a value for \"%s\".", name));
	return PG_GETARG_DATUM(position);
}

void
require_valid(bool holds, const char *message, const char *hint)
{
	if (!holds)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s", message), errhint("%s", hint));
}

char *
optional_text_argument(FunctionCallInfo fcinfo, int position)
{
	return PG_ARGISNULL(position) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(position));
}

bool
flag_argument(FunctionCallInfo fcinfo, int position)
{
	return !PG_ARGISNULL(position) && PG_GETARG_BOOL(position);
}

Span
window_argument(FunctionCallInfo fcinfo, int position)
{
	return window_from_range(required_argument(fcinfo, position, "during"), TIME_TIMESTAMPTZ);
}

Span
future_argument(FunctionCallInfo fcinfo, int position, Instant now)
{
	return PG_ARGISNULL(position) ? (Span){now, INSTANT_MAX} : window_argument(fcinfo, position);
}

Span
within_argument(FunctionCallInfo fcinfo, int position, Instant now)
{
	Span within = future_argument(fcinfo, position, now);

	return within.start == INSTANT_MIN ? (Span){now, within.end} : within;
}

Duration
duration_argument(FunctionCallInfo fcinfo, int position)
{
	return duration_from_interval(
		DatumGetIntervalP(required_argument(fcinfo, position, "duration")), TIME_TIMESTAMPTZ, "duration");
}

Resources
demand_argument(FunctionCallInfo fcinfo, int position)
{
	Resources demand = resources_from_datum(required_argument(fcinfo, position, "demand"));

	resources_check_units(demand);
	return demand;
}

int
count_argument(FunctionCallInfo fcinfo, int position, const char *name)
{
	if (PG_ARGISNULL(position))
		return 0;
	if (PG_GETARG_INT32(position) < 1)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument \"%s\" must be at least 1", name),
				errhint("Pass a positive number, or leave \"%s\" out.", name));
	return PG_GETARG_INT32(position);
}

void
ignore_argument(FunctionCallInfo fcinfo, int position, ReadView *view)
{
	Datum *elements;
	bool *nulls;
	int64 *ids;
	int count;
	int kept = 0;

	if (PG_ARGISNULL(position))
		return;
	deconstruct_array(
		PG_GETARG_ARRAYTYPE_P(position), INT8OID, sizeof(int64), true, TYPALIGN_DOUBLE, &elements, &nulls, &count);
	ids = palloc(count * sizeof(int64));
	for (int i = 0; i < count; i++)
		if (!nulls[i])
			ids[kept++] = DatumGetInt64(elements[i]);

	/* Leaving out a booking that one cannot see would show what it holds. */
	view_ignore_ids(view, ids, keep_visible_bookings(builtin_rules(), ids, kept));
}
