/*
 * spec_args.c
 *	  The arguments that describe a booking, for the functions that ask about one.
 */
#include "postgres.h"

#include "api/common/spec_args.h"
#include "tables/builtin/acl.h"

Datum
instance_argument(FunctionCallInfo fcinfo, const ReadView *view)
{
	Datum instance = PointerGetDatum(DatumGetTextPP(required_argument(fcinfo, 0, "instance")));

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
owner_argument(FunctionCallInfo fcinfo, int position, const ReadView *view)
{
	const Rule *quotas = &builtin_rules()->quotas;
	Datum owner;

	if (PG_ARGISNULL(position))
		return (Datum) 0;
	owner = PointerGetDatum(PG_GETARG_TEXT_PP(position));
	require_right_to_ask(quotas);
	return key_is_visible(quotas, view, &owner) ? owner : (Datum) 0;
}
