/*
 * resources_ops.c
 *	  Comparing, adding up and taking apart resources.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "fmgr.h"
#include "utils/builtins.h"

#include "api/common/srf.h"
#include "util/pg_allocator.h"
#include "util/resources_datum.h"

#define PG_GETARG_RESOURCES(position) resources_from_datum(PG_GETARG_DATUM(position))

PG_FUNCTION_INFO_V1(resched_resources_cmp);
PG_FUNCTION_INFO_V1(resched_resources_eq);
PG_FUNCTION_INFO_V1(resched_resources_ne);
PG_FUNCTION_INFO_V1(resched_resources_lt);
PG_FUNCTION_INFO_V1(resched_resources_le);
PG_FUNCTION_INFO_V1(resched_resources_ge);
PG_FUNCTION_INFO_V1(resched_resources_gt);
PG_FUNCTION_INFO_V1(resched_resources_hash);
PG_FUNCTION_INFO_V1(resched_resources_hash_extended);
PG_FUNCTION_INFO_V1(resched_fits_within);
PG_FUNCTION_INFO_V1(resched_covers);
PG_FUNCTION_INFO_V1(resched_resources_add);
PG_FUNCTION_INFO_V1(resched_resources_subtract);
PG_FUNCTION_INFO_V1(resched_excess);
PG_FUNCTION_INFO_V1(resched_amount);
PG_FUNCTION_INFO_V1(resched_amounts);

/* Sorts and indexes call support functions many times in one memory context, so copies are freed. */
static int
compare_arguments(FunctionCallInfo fcinfo)
{
	struct varlena *a = PG_GETARG_VARLENA_PP(0);
	struct varlena *b = PG_GETARG_VARLENA_PP(1);
	int order = resources_compare(resources_from_datum(PointerGetDatum(a)), resources_from_datum(PointerGetDatum(b)));

	PG_FREE_IF_COPY(a, 0);
	PG_FREE_IF_COPY(b, 1);
	return order;
}

Datum
resched_resources_cmp(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32(compare_arguments(fcinfo));
}

Datum
resched_resources_eq(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(compare_arguments(fcinfo) == 0);
}

Datum
resched_resources_ne(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(compare_arguments(fcinfo) != 0);
}

Datum
resched_resources_lt(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(compare_arguments(fcinfo) < 0);
}

Datum
resched_resources_le(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(compare_arguments(fcinfo) <= 0);
}

Datum
resched_resources_ge(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(compare_arguments(fcinfo) >= 0);
}

Datum
resched_resources_gt(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(compare_arguments(fcinfo) > 0);
}

/*
 * Hashes the stored entries, leaving out zeros as equality does.  Indexes and
 * partitions keep the result, so it must never change.
 */
static uint64
hash_argument(FunctionCallInfo fcinfo, uint64 seed)
{
	struct varlena *stored = PG_GETARG_VARLENA_PP(0);
	ResourcesReader reader = resources_reader(resources_from_datum(PointerGetDatum(stored)));
	uint64 hash = seed;
	Quantity quantity;

	for (const uint8 *entry = reader.next; resources_next(&reader, &quantity); entry = reader.next)
		if (quantity.amount != 0)
			hash += hash_bytes_extended(entry, (int) (reader.next - entry), seed);
	PG_FREE_IF_COPY(stored, 0);
	return hash;
}

Datum
resched_resources_hash(PG_FUNCTION_ARGS)
{
	PG_RETURN_UINT32((uint32) hash_argument(fcinfo, 0));
}

Datum
resched_resources_hash_extended(PG_FUNCTION_ARGS)
{
	PG_RETURN_UINT64(hash_argument(fcinfo, (uint64) PG_GETARG_INT64(1)));
}

Datum
resched_fits_within(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(resources_within(PG_GETARG_RESOURCES(0), PG_GETARG_RESOURCES(1)));
}

Datum
resched_covers(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(resources_within(PG_GETARG_RESOURCES(1), PG_GETARG_RESOURCES(0)));
}

Datum
resched_resources_add(PG_FUNCTION_ARGS)
{
	return resources_to_datum(resources_sum(&pg_allocator, PG_GETARG_RESOURCES(0), PG_GETARG_RESOURCES(1)));
}

static void
refuse_negative_difference(Resources from, const Quantity *taken)
{
	char *name = pnstrdup(taken->name, taken->length);
	char present[AMOUNT_TEXT_SIZE];
	char wanted[AMOUNT_TEXT_SIZE];

	amount_format(resources_amount(from, name), present);
	amount_format(taken->amount, wanted);
	ereport(ERROR,
			errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
			errmsg("difference of resources would be negative"),
			errdetail("Dimension \"%s\" has %s, and %s would be taken from it.", name, present, wanted),
			errhint("Use resched.excess() for a difference that stops at 0."));
}

Datum
resched_resources_subtract(PG_FUNCTION_ARGS)
{
	Resources from = PG_GETARG_RESOURCES(0);
	Resources taken = PG_GETARG_RESOURCES(1);
	Quantity culprit;

	if (resources_find_excess(taken, from, &culprit))
		refuse_negative_difference(from, &culprit);
	return resources_to_datum(resources_excess(&pg_allocator, from, taken));
}

Datum
resched_excess(PG_FUNCTION_ARGS)
{
	return resources_to_datum(resources_excess(&pg_allocator, PG_GETARG_RESOURCES(0), PG_GETARG_RESOURCES(1)));
}

Datum
resched_amount(PG_FUNCTION_ARGS)
{
	return amount_to_numeric(resources_amount(PG_GETARG_RESOURCES(0), text_to_cstring(PG_GETARG_TEXT_PP(1))));
}

Datum
resched_amounts(PG_FUNCTION_ARGS)
{
	ResourcesReader reader = resources_reader(PG_GETARG_RESOURCES(0));
	Rows rows = rows_begin(fcinfo);
	Quantity quantity;

	while (resources_next(&reader, &quantity))
		ROWS_ADD(&rows,
				 CELL(PointerGetDatum(cstring_to_text_with_len(quantity.name, quantity.length))),
				 CELL(amount_to_numeric(quantity.amount)));
	return (Datum) 0;
}
