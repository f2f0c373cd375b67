/*
 * resources_datum.c
 *	  Amounts and resources as the server holds them.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/numeric.h"

#include "algo/value/resources_text.h"
#include "util/compat.h"
#include "util/pg_allocator.h"
#include "util/resources_datum.h"

/* Fewer bytes than this in a demand or a capacity are taken for a forgotten unit. */
#define FEWEST_BYTES (1000000 * AMOUNT_ONE)

Resources
resources_from_datum(Datum datum)
{
	struct varlena *stored = PG_DETOAST_DATUM_PACKED(datum);
	Resources resources = {(const uint8_t *) VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored)};

	if (resources.size > 0 && resources.bytes[0] != RESOURCES_VERSION)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("stored resources value has unknown version %d", resources.bytes[0]),
				errhint("Install the release of resched that wrote it, or a later one."));
	return resources;
}

void
resources_check_count(int64 dimensions)
{
	if (dimensions > RESOURCES_MAX_DIMENSIONS)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("resources cannot have more than %d dimensions", RESOURCES_MAX_DIMENSIONS),
				errhint("Use fewer distinct names."));
}

static void
check_storable(Resources resources)
{
	Quantity culprit;

	switch (resources_check(resources, &culprit))
	{
		case RESOURCES_OK:
			break;
		case RESOURCES_BAD_NAME:
			ereport(ERROR,
					errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("dimension name must be 1 to %d bytes long", RESOURCES_MAX_NAME),
					errhint("Choose a name of that length."));
			break;
		case RESOURCES_OUT_OF_RANGE:
			ereport(ERROR,
					errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
					errmsg("amount of \"%.*s\" is out of range", culprit.length, culprit.name),
					errhint("%s", amount_status_hint(AMOUNT_TOO_LARGE)));
			break;
		case RESOURCES_TOO_MANY:
			resources_check_count(resources_count(resources));
			break;
	}
}

Datum
resources_to_datum(Resources resources)
{
	static const uint8_t empty[] = {RESOURCES_VERSION};
	struct varlena *stored;

	if (resources.size == 0)
		resources = (Resources){empty, sizeof(empty)};
	check_storable(resources);
	stored = palloc(VARHDRSZ + resources.size);
	SET_VARSIZE(stored, VARHDRSZ + resources.size);
	memcpy(VARDATA(stored), resources.bytes, resources.size);
	return PointerGetDatum(stored);
}

char *
resources_to_cstring(Resources resources)
{
	return resources_format(&pg_allocator, resources);
}

const char *
amount_status_hint(AmountStatus status)
{
	switch (status)
	{
		case AMOUNT_UNKNOWN_UNIT:
			return "Use Ki, Mi, Gi, Ti, Pi or Ei for powers of 1024; k, M, G, T, P or E for powers of 1000; "
				   "or m for thousandths. Letter case matters.";
		case AMOUNT_NEGATIVE:
			return "Give an amount of 0 or more.";
		case AMOUNT_TOO_LARGE:
			return "An amount must be below 10^24; count in a larger unit.";
		case AMOUNT_TOO_SMALL:
			return "An amount has six decimal places; give 0, or at least 0.000001.";
		default:
			return "Write an amount such as 2, 1.5, 500m or 16Gi.";
	}
}

static char *
numeric_text(Datum numeric)
{
	return DatumGetCString(DirectFunctionCall1(numeric_out, numeric));
}

Amount
amount_from_numeric(Datum numeric)
{
	char *number = numeric_text(numeric);
	Amount amount = 0;
	AmountStatus status = amount_parse(number, strlen(number), &amount);

	if (status != AMOUNT_OK)
		ereport(ERROR,
				errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("amount %.40s%s is out of range", number, strlen(number) > 40 ? "..." : ""),
				errhint("%s", status == AMOUNT_NOT_A_NUMBER ? "Give a finite number." : amount_status_hint(status)));
	pfree(number);
	return amount;
}

bool
amount_try_numeric(Datum numeric, Amount *amount)
{
	char *number = numeric_text(numeric);
	AmountStatus status = amount_parse(number, strlen(number), amount);

	pfree(number);
	return status == AMOUNT_OK;
}

Datum
amount_to_numeric(Amount amount)
{
	Amount whole = amount / AMOUNT_ONE;
	char number[AMOUNT_TEXT_SIZE];

	if (whole * AMOUNT_ONE == amount && whole == (int64) whole)
		return NumericGetDatum(int64_to_numeric((int64) whole));
	amount_format(amount, number);
	return DirectFunctionCall3(numeric_in, CStringGetDatum(number), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
}

static void
refuse_forgotten_unit(const Quantity *quantity)
{
	char number[AMOUNT_TEXT_SIZE];

	amount_format(quantity->amount, number);
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("amount of \"%.*s\" is only %s bytes", quantity->length, quantity->name, number),
			errdetail("This dimension counts bytes, and fewer than 1000000 are taken for a forgotten unit."),
			quantity->amount % AMOUNT_ONE == 0
				? errhint("Add a unit, as in %sMi or %sGi.", number, number)
				: errhint("Add a unit such as Mi or Gi; a lower-case \"m\" means thousandths."));
}

void
resources_check_units(Resources resources)
{
	ResourcesReader reader = resources_reader(resources);
	Quantity quantity;

	while (resources_next(&reader, &quantity))
		if (quantity.amount > 0 && quantity.amount < FEWEST_BYTES && dimension_is_bytes(quantity.name, quantity.length))
			refuse_forgotten_unit(&quantity);
}
