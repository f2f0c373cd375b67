/*
 * clusters.c
 *	  Reading the clusters and the hours that they have left.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/numeric.h"

#include "ledger/amounts.h"
#include "ledger/catalog.h"
#include "ledger/clusters.h"
#include "ledger/query.h"

/* The table is the user's to alter, so the casts make sure of the types. */
static Statement clusters_query = {
	.sql = "SELECT name::pg_catalog.text COLLATE pg_catalog.\"C\", cpu_core_hours::pg_catalog.numeric,"
		   " pg_catalog.rank() OVER (ORDER BY cpu_core_hours::pg_catalog.numeric), card_hours::pg_catalog.jsonb"
		   " FROM resched.clusters ORDER BY 1",
	.keep = true,
};

enum
{
	COLUMN_NAME,
	COLUMN_CPU_HOURS,
	COLUMN_CPU_RANK,
	COLUMN_CARD_HOURS,
	COLUMN_COUNT
};

static int
sign_of(Datum number)
{
	return DatumGetInt32(DirectFunctionCall2(numeric_cmp, number, NumericGetDatum(int64_to_numeric(0))));
}

static void
read_cpu_hours(Datum hours, int64 rank, Cluster *cluster)
{
	int sign = sign_of(hours);

	if (numeric_is_nan(DatumGetNumeric(hours)))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cpu_core_hours of cluster \"%s\" is not a number", cluster->name),
				errhint("Set it to the hours that are left, to -1 if they are not metered, or to NULL."));
	cluster->unmetered = sign < 0;
	cluster->cpu_rank = sign > 0 ? rank : 0;
}

/* Rounds down, so that the strategy's own rounding is the only one that matters. */
static Amount
card_hours_amount(Datum hours)
{
	Amount amount;

	if (sign_of(hours) <= 0)
		return 0;
	return amount_try_numeric(DirectFunctionCall2(numeric_trunc, hours, Int32GetDatum(6)), &amount) ? amount
																									: AMOUNT_LIMIT;
}

static void
report_bad_card_hours(const Cluster *cluster)
{
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("card_hours of cluster \"%s\" is not an object of numbers", cluster->name),
			errhint("Set it to the hours that are left for each card model, as in {\"A100\": 120}, or to NULL."));
}

static void
read_card_hours(Jsonb *by_model, Cluster *cluster)
{
	JsonbIterator *iterator = JsonbIteratorInit(&by_model->root);
	JsonbIteratorToken token;
	JsonbValue value;

	if (JsonbExtractScalar(&by_model->root, &value) ? value.type != jbvNull : !JB_ROOT_IS_OBJECT(by_model))
		report_bad_card_hours(cluster);
	while ((token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
	{
		if (token != WJB_VALUE || value.type == jbvNull)
			continue;
		if (value.type != jbvNumeric)
			report_bad_card_hours(cluster);
		cluster->card_hours = amount_max(cluster->card_hours, card_hours_amount(NumericGetDatum(value.val.numeric)));
	}
}

static Cluster
read_cluster(HeapTuple row, TupleDesc descriptor)
{
	Datum values[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT];
	Cluster cluster = {0};

	heap_deform_tuple(row, descriptor, values, nulls);
	if (nulls[COLUMN_NAME])
		elog(ERROR, "a cluster has no name");
	cluster.name = TextDatumGetCString(values[COLUMN_NAME]);
	if (!nulls[COLUMN_CPU_HOURS])
		read_cpu_hours(values[COLUMN_CPU_HOURS], DatumGetInt64(values[COLUMN_CPU_RANK]), &cluster);
	if (!nulls[COLUMN_CARD_HOURS])
		read_card_hours(DatumGetJsonbP(values[COLUMN_CARD_HOURS]), &cluster);
	return cluster;
}

Cluster *
read_clusters(int *count)
{
	QueryResult result;
	Cluster *clusters;

	/* Only for its error, which says what to do if the table is not there. */
	(void) builtin_table("clusters");

	result = query_run(&clusters_query, NULL, 0);
	clusters = palloc(result.count * sizeof(Cluster));
	for (int i = 0; i < result.count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		clusters[i] = read_cluster(result.rows[i], result.descriptor);
	}
	*count = result.count;
	return clusters;
}
