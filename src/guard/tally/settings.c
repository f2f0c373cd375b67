/*
 * settings.c
 *	  When tallies are used, and how often they have been.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/guc.h"

#include "guard/tally/settings.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_check_counts);

int tally_threshold;
bool check_tallies;

static int64 counts[VERDICT_FULL + 1];

void
tallies_define_settings(void)
{
	DefineCustomIntVariable("resched.tally_threshold",
							"How many rows a check must read for its key to get a tally.",
							"-1 has every check of the session scan.",
							&tally_threshold,
							64,
							-1,
							PG_INT32_MAX,
							PGC_SUSET,
							0,
							NULL,
							NULL,
							NULL);
	DefineCustomBoolVariable("resched.check_tallies",
							 "Has every use of a tally checked against a scan.",
							 NULL,
							 &check_tallies,
							 false,
							 PGC_SUSET,
							 0,
							 NULL,
							 NULL,
							 NULL);
}

void
tallies_count(Verdict verdict)
{
	counts[verdict]++;
}

/* () */
Datum
resched_check_counts(PG_FUNCTION_ARGS)
{
	Datum values[] = {Int64GetDatum(counts[VERDICT_FITS]),
					  Int64GetDatum(counts[VERDICT_FULL]),
					  Int64GetDatum(counts[VERDICT_UNDECIDED])};
	bool nulls[lengthof(values)] = {0};
	TupleDesc descriptor;

	if (get_call_result_type(fcinfo, NULL, &descriptor) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(descriptor), values, nulls)));
}
