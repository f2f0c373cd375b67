/*
 * clusters.c
 *	  Reading the clusters, and sharing replicas among them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/numeric.h"

#include "placement/clusters.h"
#include "placement/strategy.h"
#include "util/catalog.h"
#include "util/json.h"
#include "util/pg_allocator.h"
#include "util/resources_datum.h"
#include "util/spi.h"

/* The table is the user's to alter, so the casts make sure of the types. */
static Statement clusters_query = {
	.sql = "SELECT name::pg_catalog.text COLLATE pg_catalog.\"C\", cpu_core_hours::pg_catalog.numeric,"
		   " pg_catalog.rank() OVER (ORDER BY cpu_core_hours::pg_catalog.numeric), card_hours::pg_catalog.jsonb,"
		   " weight::pg_catalog.numeric FROM resched.clusters ORDER BY 1",
	.keep = true,
};

enum
{
	COLUMN_NAME,
	COLUMN_CPU_HOURS,
	COLUMN_CPU_RANK,
	COLUMN_CARD_HOURS,
	COLUMN_WEIGHT,
	COLUMN_COUNT
};

static int
sign_of(Datum number)
{
	return DatumGetInt32(DirectFunctionCall2(numeric_cmp, number, NumericGetDatum(int64_to_numeric(0))));
}

/* Rounds down, so that the strategy's own rounding is the only one that matters. */
static Amount
hours_amount(Datum hours)
{
	Amount amount;

	if (sign_of(hours) <= 0)
		return 0;
	return amount_try_numeric(DirectFunctionCall2(numeric_trunc, hours, Int32GetDatum(6)), &amount) ? amount
																									: AMOUNT_LIMIT;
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
	cluster->core_hours = (Hours){sign >= 0, hours_amount(hours)};
	if (sign != 0)
		cluster->cpu_rank = sign > 0 ? rank : INT64_MAX;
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
read_card_hours(JsonbValue by_model, Cluster *cluster)
{
	const JsonField *fields;

	if (by_model.type == jbvNull)
		return;
	if (!json_is_object(&by_model))
		report_bad_card_hours(cluster);
	cluster->card_hours.metered = true;
	fields = json_fields(&by_model);
	for (const JsonField *field = fields; field < fields + json_size(&by_model); field++)
	{
		if (field->value.type == jbvNumeric)
			cluster->card_hours.left =
				amount_max(cluster->card_hours.left, hours_amount(NumericGetDatum(field->value.val.numeric)));
		else if (field->value.type != jbvNull)
			report_bad_card_hours(cluster);
	}
}

static void
read_weight(Datum weight, Cluster *cluster)
{
	if (!amount_try_numeric(weight, &cluster->weight) || cluster->weight >= CLUSTER_WEIGHT_LIMIT)
		ereport(ERROR,
				errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("weight of cluster \"%s\" is out of range", cluster->name),
				errhint("Scale the weights so that each is 0, or at least 0.000001 and below 1e18."));
}

static Cluster
read_cluster(HeapTuple row, TupleDesc descriptor, bool with_weight)
{
	Datum values[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT];
	Cluster cluster = {.weight = AMOUNT_ONE};

	heap_deform_tuple(row, descriptor, values, nulls);
	if (nulls[COLUMN_NAME])
		elog(ERROR, "a cluster has no name");
	cluster.name = TextDatumGetCString(values[COLUMN_NAME]);
	if (!nulls[COLUMN_CPU_HOURS])
		read_cpu_hours(values[COLUMN_CPU_HOURS], DatumGetInt64(values[COLUMN_CPU_RANK]), &cluster);
	if (!nulls[COLUMN_CARD_HOURS])
		read_card_hours(json_root(DatumGetJsonbP(values[COLUMN_CARD_HOURS])), &cluster);
	if (with_weight && !nulls[COLUMN_WEIGHT])
		read_weight(values[COLUMN_WEIGHT], &cluster);
	return cluster;
}

Clusters
read_clusters(const ClusterStrategy *strategy)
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
		clusters[i] = read_cluster(result.rows[i], result.descriptor, strategy->uses_weights);
	}
	return (Clusters){clusters, result.count};
}

static int
compare_to_cluster(const void *name, const void *cluster)
{
	return strcmp(name, ((const Cluster *) cluster)->name);
}

/* NULL if it is not among them. */
static Cluster *
find_cluster(Clusters clusters, Datum name)
{
	return bsearch(TextDatumGetCString(name), clusters.items, clusters.count, sizeof(Cluster), compare_to_cluster);
}

Usage
replica_usage(ClusterResource resource, Resources demand, Span span)
{
	return usage_of(resources_amount(demand, resource == CLUSTER_GPU ? "gpu" : "cpu"), span);
}

bool
share_among_clusters(const char *strategy, int replicas, Resources demand, Span span, ClusterOffer *offers, int count)
{
	const ClusterStrategy *chosen = strategy_named(cluster, strategy);
	ClusterResource resource = resources_amount(demand, "gpu") > 0 ? CLUSTER_GPU : CLUSTER_CPU;
	ClusterRequest request = {resource, replicas, replica_usage(resource, demand, span)};
	Clusters clusters = read_clusters(chosen);
	Cluster **of_offer = palloc(count * sizeof(Cluster *));
	bool found;

	for (int i = 0; i < count; i++)
	{
		of_offer[i] = find_cluster(clusters, offers[i].name);
		if (of_offer[i] != NULL)
			of_offer[i]->offered = offers[i].offered;
	}
	found = divide_replicas(&pg_allocator, chosen, clusters.items, clusters.count, &request);
	for (int i = 0; i < count; i++)
		offers[i].replicas = found && of_offer[i] != NULL ? of_offer[i]->replicas : 0;
	return found;
}
