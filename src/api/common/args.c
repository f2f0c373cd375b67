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
required_argument(NullableDatum arg, const char *name)
{
	if (arg.isnull)
		ereport(ERROR,
				errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"%s\" must not be null", name),
				errhint("Pass a value for \"%s\".", name));
	return arg.value;
}

void
require_valid(bool holds, const char *message, const char *hint)
{
	if (!holds)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s", message), errhint("%s", hint));
}

char *
optional_text_argument(NullableDatum arg)
{
	return arg.isnull ? NULL : text_to_cstring(DatumGetTextPP(arg.value));
}

bool
flag_argument(NullableDatum arg)
{
	return !arg.isnull && DatumGetBool(arg.value);
}

Span
window_argument(NullableDatum arg)
{
	return window_from_range(required_argument(arg, "during"), TIME_TIMESTAMPTZ);
}

Span
future_argument(NullableDatum arg, Instant now)
{
	return arg.isnull ? (Span){now, INSTANT_MAX} : window_argument(arg);
}

Span
within_argument(NullableDatum arg, Instant now)
{
	Span within = future_argument(arg, now);

	return within.start == INSTANT_MIN ? (Span){now, within.end} : within;
}

Duration
duration_argument(NullableDatum arg)
{
	return duration_from_interval(DatumGetIntervalP(required_argument(arg, "duration")), TIME_TIMESTAMPTZ, "duration");
}

Resources
demand_argument(NullableDatum arg)
{
	Resources demand = resources_from_datum(required_argument(arg, "demand"));

	resources_check_units(demand);
	return demand;
}

int
count_argument(NullableDatum arg, const char *name)
{
	if (arg.isnull)
		return 0;
	if (DatumGetInt32(arg.value) < 1)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument \"%s\" must be at least 1", name),
				errhint("Pass a positive number, or leave \"%s\" out.", name));
	return DatumGetInt32(arg.value);
}

void
ignore_argument(NullableDatum arg, ReadView *view)
{
	Datum *elements;
	bool *nulls;
	int64 *ids;
	int count;
	int kept = 0;

	if (arg.isnull)
		return;
	deconstruct_array(
		DatumGetArrayTypeP(arg.value), INT8OID, sizeof(int64), true, TYPALIGN_DOUBLE, &elements, &nulls, &count);
	ids = palloc(count * sizeof(int64));
	for (int i = 0; i < count; i++)
		if (!nulls[i])
			ids[kept++] = DatumGetInt64(elements[i]);

	/* Leaving out a booking that one cannot see would show what it holds. */
	view_ignore_ids(view, ids, keep_visible_bookings(builtin_rules(), ids, kept));
}

Datum
instance_argument(FunctionCallInfo fcinfo, const ReadView *view)
{
	Datum instance = PointerGetDatum(DatumGetTextPP(required_argument(ARG(0), "instance")));

	require_instance(view, instance);
	return instance;
}

Datum
instance_to_write_argument(FunctionCallInfo fcinfo)
{
	ReadView view = view_begin_in_flight();
	Datum instance = instance_argument(fcinfo, &view);

	view_end(&view);
	return instance;
}

/* Quotas that row security hides are left out, or asking would show what their owner has booked. */
Datum
owner_argument(NullableDatum arg, const ReadView *view)
{
	const Rule *quotas = &builtin_rules()->quotas;
	Datum owner;

	if (arg.isnull)
		return (Datum) 0;
	owner = PointerGetDatum(DatumGetTextPP(arg.value));
	require_right_to_ask(quotas);
	return key_is_visible(quotas, view, &owner) ? owner : (Datum) 0;
}
