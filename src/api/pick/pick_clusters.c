/*
 * pick_clusters.c
 *	  Choosing the clusters for a workload's replicas.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "api/common/args.h"
#include "api/common/srf.h"
#include "placement/clusters.h"
#include "placement/pack.h"
#include "placement/strategy.h"
#include "util/pg_allocator.h"
#include "util/resources_datum.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_pick_clusters);

static int
replicas_argument(FunctionCallInfo fcinfo, int position)
{
	(void) required_argument(ARG(position), "replicas");
	return count_argument(ARG(position), "replicas");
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

static bool
has_unmetered(Clusters clusters, ClusterResource resource)
{
	for (int i = 0; i < clusters.count; i++)
		if (!(resource == CLUSTER_CPU ? clusters.items[i].core_hours : clusters.items[i].card_hours).metered)
			return true;
	return false;
}

/* Weights aside, a cluster that is not metered is passed over only if its hours are NULL and are to be ranked. */
static void
report_no_hours(Clusters clusters, ClusterResource resource, const ClusterStrategy *strategy)
{
	const char *type = resource == CLUSTER_CPU ? "cpu" : "gpu";
	const char *column = resource == CLUSTER_CPU ? "cpu_core_hours" : "card_hours";
	bool unranked = !strategy->uses_weights && has_unmetered(clusters, resource);

	ereport(ERROR,
			errcode(ERRCODE_EXCLUSION_VIOLATION),
			unranked
				? errmsg("no cluster has %s hours to be ranked by", type)
				: errmsg("no cluster has %s hours left%s", type, strategy->uses_weights ? " and a weight above 0" : ""),
			unranked ? errdetail("Strategy \"%s\" passes over a cluster whose %s is NULL.", strategy->name, column) : 0,
			errhint("Add hours to a cluster's %s in resched.clusters%s.",
					column,
					unranked ? ", or use strategy \"aggregated\"" : ""),
			err_generic_string(PG_DIAG_SCHEMA_NAME, "resched"),
			err_generic_string(PG_DIAG_TABLE_NAME, "clusters"),
			err_generic_string(PG_DIAG_CONSTRAINT_NAME, "within_hours"));
}

static void
report_no_room(Clusters clusters, int replicas, Resources demand)
{
	int64 total = 0;
	int most = 0;

	for (int i = 0; i < clusters.count; i++)
	{
		total += clusters.items[i].offered;
		most = Max(most, clusters.items[i].offered);
	}
	ereport(
		ERROR,
		errcode(ERRCODE_EXCLUSION_VIOLATION),
		errmsg_plural("the clusters have no room for %d replica of %s",
					  "the clusters have no room for %d replicas of %s",
					  replicas,
					  replicas,
					  resources_to_cstring(demand)),
		errdetail("Within their room and hours they can take %d of them, and no one cluster more than %d.",
				  (int) Min(total, replicas),
				  most),
		total >= replicas
			? errhint(
				  "Try strategy \"aggregated\", which can split the replicas and needs neither hours nor weights to be set.")
			: errhint("Ask for less, choose another window, or add hours in resched.clusters."),
		err_generic_string(PG_DIAG_SCHEMA_NAME, "resched"),
		err_generic_string(PG_DIAG_TABLE_NAME, "clusters"),
		err_generic_string(PG_DIAG_CONSTRAINT_NAME, GUARD_CONSTRAINT));
}

static KeyMap *
clusters_by_name(const FitCheck *fit, Clusters clusters)
{
	KeyMap *by_name = key_map_create(rule_key(&fit->builtin->instances), clusters.count);
	Datum *names = palloc(clusters.count * sizeof(Datum));

	for (int i = 0; i < clusters.count; i++)
	{
		names[i] = CStringGetTextDatum(clusters.items[i].name);
		key_map_put(by_name, &names[i], &clusters.items[i]);
	}
	return by_name;
}

/* Counts instance by instance, since a replica cannot use what is left over on two. */
static void
offer_room(const FitCheck *fit, Clusters clusters, Span span, int most)
{
	Fleet fleet = fleet_select(&(FleetFilter){NULL_CELL, NULL_CELL, NULL_CELL, true, 0, 0});
	List *timelines = fleet_read(&fleet, fit->view, fit->dimensions, span);
	KeyMap *by_name = clusters_by_name(fit, clusters);

	for (int i = 0; i < fleet.count; i++)
	{
		KeyTimeline *kt = list_nth(timelines, i);
		Cluster *cluster = fleet.clusters[i].isnull ? NULL : key_map_find(by_name, &fleet.clusters[i].value);
		Headroom room;

		CHECK_FOR_INTERRUPTS();
		if (cluster == NULL || cluster->offered == most)
			continue;
		room = headroom_during(&kt->timeline, span, ASSUME_SETTLED);
		cluster->offered += count_copies(fit, kt, span, &room, most - cluster->offered);
	}
}

static void
divide_by_room(const ClusterStrategy *strategy, Clusters clusters, ClusterRequest request, Span span, Resources demand)
{
	ReadView view = view_of_statement();
	FitCheck fit = fit_begin(&view, &(BookingSpec){.demand = demand, .obeys_gpu_strategy = true});

	offer_room(&fit, clusters, span, request.replicas);
	request.usage = replica_usage(request.resource, demand, span);
	if (!divide_replicas(&pg_allocator, strategy, clusters.items, clusters.count, &request))
		report_no_room(clusters, request.replicas, demand);
}

static void
divide_by_hours(const ClusterStrategy *strategy, Clusters clusters, ClusterRequest request)
{
	for (int i = 0; i < clusters.count; i++)
		clusters.items[i].offered = request.replicas;
	if (!divide_replicas(&pg_allocator, strategy, clusters.items, clusters.count, &request))
		report_no_hours(clusters, request.resource, strategy);
}

/* (resource_type, replicas, strategy, during, demand) */
Datum
resched_pick_clusters(PG_FUNCTION_ARGS)
{
	int replicas = replicas_argument(fcinfo, 1);
	ClusterRequest request = {parse_resource_type(required_argument(ARG(0), "resource_type")), replicas, 0};
	const ClusterStrategy *strategy =
		strategy_named(cluster, TextDatumGetCString(required_argument(ARG(2), "strategy")));
	Clusters clusters = read_clusters(strategy);
	Rows rows = rows_begin(fcinfo);

	require_valid(PG_ARGISNULL(3) == PG_ARGISNULL(4),
				  "\"during\" and \"demand\" must be given together",
				  "Pass both to count the room on instances, or neither to go by hours and weights alone.");
	if (PG_ARGISNULL(3))
		divide_by_hours(strategy, clusters, request);
	else
		divide_by_room(strategy, clusters, request, window_argument(ARG(3)), demand_argument(ARG(4)));
	for (int i = 0; i < clusters.count; i++)
		if (clusters.items[i].replicas > 0)
			ROWS_ADD(&rows, text_cell(clusters.items[i].name), CELL(Int32GetDatum(clusters.items[i].replicas)));
	return (Datum) 0;
}
