/*
 * core_choice.c
 *	  Choosing an instance's cores for a pinned booking.
 *
 * This translates between the ledger's terms (shares, ordinals, pins) and the
 * CPU planner's (pieces, indexes).
 */
#include <limits.h>
#include <stdlib.h>

#include "core/core_choice.h"
#include "core/pins.h"

/* The nodes that have cores, by ascending ordinal. */
typedef struct Nodes
{
	FreeNode *items;
	int count;
} Nodes;

/* Rounds down, and stops at INT64_MAX.  Multiplying first could overflow. */
static int64_t
to_pieces(Amount cpu, int64_t share_base)
{
	Amount pieces;

	if (cpu <= 0 || share_base <= 0)
		return 0;
	pieces = amount_min(cpu / AMOUNT_ONE, INT64_MAX) * share_base + cpu % AMOUNT_ONE * share_base / AMOUNT_ONE;
	return (int64_t) amount_min(pieces, INT64_MAX);
}

/* Serves for both FreeCore and FreeNode, which begin with their ordinal. */
static int
compare_by_ordinal(const void *a, const void *b)
{
	return (*(const int *) a > *(const int *) b) - (*(const int *) a < *(const int *) b);
}

static FreeNode *
find_node(Nodes nodes, int ordinal)
{
	return bsearch(&ordinal, nodes.items, nodes.count, sizeof(FreeNode), compare_by_ordinal);
}

static Nodes
list_nodes(const Env *env, const CoreSupply *supply)
{
	Nodes nodes = {env_alloc(env, supply->core_count, sizeof(FreeNode)), 0};
	int listed = 0;

	for (int i = 0; i < supply->core_count; i++)
		if (supply->cores[i].numa >= 0)
			nodes.items[listed++] = (FreeNode){supply->cores[i].numa, -1};
	qsort(nodes.items, listed, sizeof(FreeNode), compare_by_ordinal);
	for (int i = 0; i < listed; i++)
		if (i == 0 || nodes.items[i].ordinal != nodes.items[nodes.count - 1].ordinal)
			nodes.items[nodes.count++] = nodes.items[i];
	for (int i = 0; i < supply->node_count; i++)
	{
		FreeNode *node = find_node(nodes, supply->nodes[i].ordinal);

		if (node != NULL)
			node->memory = supply->nodes[i].memory;
	}
	return nodes;
}

static void
mark_origin(const CoreSupply *supply, const CoreRequest *request, HostCore *cores)
{
	ResourcesReader reader = resources_reader(request->keep);
	Quantity quantity;
	Pin pin;

	while (supply->core_count > 0 && resources_next(&reader, &quantity))
	{
		const FreeCore *core;

		if (!pin_parse(quantity.name, quantity.length, &pin) || pin.kind != PIN_CORE)
			continue;
		core = bsearch(&pin.ordinal, supply->cores, supply->core_count, sizeof(FreeCore), compare_by_ordinal);
		if (core != NULL)
			cores[core - supply->cores].origin = to_pieces(quantity.amount, request->share_base);
	}
}

static CpuHost
describe_host(const Env *env, const CoreSupply *supply, const CoreRequest *request, Nodes nodes)
{
	HostCore *cores = env_zalloc(env, supply->core_count, sizeof(HostCore));
	Amount *node_memory = env_alloc(env, nodes.count, sizeof(Amount));

	for (int i = 0; i < supply->core_count; i++)
	{
		const FreeCore *core = &supply->cores[i];

		cores[i].free = to_pieces(core->free, request->share_base);
		cores[i].node = core->numa < 0 ? NO_NODE : (int) (find_node(nodes, core->numa) - nodes.items);
	}
	mark_origin(supply, request, cores);
	for (int i = 0; i < nodes.count; i++)
		node_memory[i] = nodes.items[i].memory < 0 ? supply->ram : nodes.items[i].memory;
	return (CpuHost){cores, supply->core_count, node_memory, nodes.count, supply->ram};
}

/* Unpinned bookings take from the instance's cpu and from no core, so the total can run out first. */
static int
plans_wanted(const CoreSupply *supply, const CoreRequest *request)
{
	int wanted = request->max_plans == ALL_PLANS ? INT_MAX : request->max_plans;

	return request->cpu > 0 ? (int) amount_min(wanted, amount_max(supply->cpu, 0) / request->cpu) : 0;
}

static CorePlan
pin_plan(const Env *env, const CoreSupply *supply, const CoreRequest *request, Nodes nodes, const CpuPlan *plan)
{
	ResourcesBuilder builder = {.env = env};
	const FreeNode *node = plan->node == NO_NODE ? NULL : &nodes.items[plan->node];

	for (int i = 0; i < request->cpu / AMOUNT_ONE; i++)
		pins_add(&builder, (Pin){PIN_CORE, supply->cores[plan->whole[i]].ordinal}, AMOUNT_ONE);
	if (request->cpu % AMOUNT_ONE > 0)
		pins_add(&builder, (Pin){PIN_CORE, supply->cores[plan->fragment].ordinal}, request->cpu % AMOUNT_ONE);
	if (node != NULL && node->memory >= 0 && request->ram > 0)
		pins_add(&builder, (Pin){PIN_NUMA_MEMORY, node->ordinal}, request->ram);
	return (CorePlan){node == NULL ? -1 : node->ordinal, resources_finish(&builder)};
}

/* A small request gets many slots in a row on one core, and those plans can share their pins. */
static bool
repeats_previous(const CpuPlans *plans, int index)
{
	const CpuPlan *plan = &plans->items[index];

	return index > 0 && plans->whole_count == 0 && plan->fragment == plan[-1].fragment && plan->node == plan[-1].node;
}

CoreStatus
choose_cores(const Env *env, const CoreSupply *supply, const CoreRequest *request, CorePlan **plans, int *count)
{
	Nodes nodes = list_nodes(env, supply);
	CpuHost host = describe_host(env, supply, request, nodes);
	int wanted = plans_wanted(supply, request);
	CpuRequest asked = {
		.pieces = to_pieces(request->cpu, request->share_base),
		.memory = request->ram,
		.has_origin = pins_total(request->keep, PIN_CORE) > 0,
		.share_base = request->share_base,
		.max_fragment_cores = request->max_fragment_cores,
		.max_plans = wanted,
	};
	CpuPlans found;
	CoreStatus status = check_cpu_request(&asked);

	*plans = NULL;
	*count = 0;
	if (status == CORE_OK && request->cpu % AMOUNT_ONE * request->share_base % AMOUNT_ONE != 0)
		status = CORE_PARTIAL_PIECE;
	if (status != CORE_OK || wanted == 0)
		return status;

	status = plan_cpus(env, &host, &asked, &found);
	if (status == CORE_OK && found.count == 0)
		status = plan_cpus_exactly(env, &host, &asked, &found);
	if (status != CORE_OK)
		return status;

	*plans = env_alloc(env, found.count, sizeof(CorePlan));
	*count = found.count;
	for (int i = 0; i < found.count; i++)
	{
		env->check_cancel();
		(*plans)[i] =
			repeats_previous(&found, i) ? (*plans)[i - 1] : pin_plan(env, supply, request, nodes, &found.items[i]);
	}
	return CORE_OK;
}
