/*
 * clusters.c
 *	  Choosing the clusters for a workload's replicas.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "api/arguments.h"
#include "api/rows.h"
#include "ledger/clusters.h"
#include "ledger/env.h"

PG_FUNCTION_INFO_V1(resched_pick_clusters);

static int
parse_replicas(Datum argument)
{
	int replicas = DatumGetInt32(argument);

	if (replicas < 1)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("replicas must be at least 1, not %d", replicas),
				errhint("Pass the number of copies to place."));
	return replicas;
}

static ClusterResource
parse_resource_type(Datum argument)
{
	char *name = TextDatumGetCString(argument);

	if (strcmp(name, "cpu") == 0)
		return CLUSTER_CPU;
	if (strcmp(name, "gpu") != 0 && strcmp(name, "computeCard") != 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unknown resource type \"%s\"", name),
				errhint("Use \"cpu\" or \"gpu\"."));
	return CLUSTER_GPU;
}

static void
report_no_cluster(ClusterResource resource)
{
	ereport(ERROR,
			errcode(ERRCODE_EXCLUSION_VIOLATION),
			errmsg("no cluster has %s hours left", resource == CLUSTER_CPU ? "cpu" : "gpu"),
			errhint("Add hours to a cluster's %s in resched.clusters.",
					resource == CLUSTER_CPU ? "cpu_core_hours" : "card_hours"),
			err_generic_string(PG_DIAG_SCHEMA_NAME, "resched"),
			err_generic_string(PG_DIAG_TABLE_NAME, "clusters"),
			err_generic_string(PG_DIAG_CONSTRAINT_NAME, "within_hours"));
}

Datum
resched_pick_clusters(PG_FUNCTION_ARGS)
{
	int wanted = parse_replicas(required_argument(fcinfo, 1, "replicas"));
	ClusterRequest request = {parse_resource_type(required_argument(fcinfo, 0, "resource_type")), wanted, 0};
	const ClusterStrategy *strategy =
		cluster_strategy_named(TextDatumGetCString(required_argument(fcinfo, 2, "strategy")));
	Clusters clusters = read_clusters(strategy);
	Rows rows = rows_begin(fcinfo);

	for (int i = 0; i < clusters.count; i++)
		clusters.items[i].offered = wanted;
	if (!divide_replicas(&server_env, strategy, clusters.items, clusters.count, &request))
		report_no_cluster(request.resource);
	for (int i = 0; i < clusters.count; i++)
		if (clusters.items[i].replicas > 0)
			ROWS_ADD(&rows, text_cell(clusters.items[i].name), CELL(Int32GetDatum(clusters.items[i].replicas)));
	return (Datum) 0;
}
