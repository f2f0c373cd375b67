/*
 * choose.c
 *	  Choosing an instance's cores for a pinned booking.
 *
 * This translates between the ledger's terms (shares, ordinals, pins) and the
 * CPU planner's (pieces, indexes).
 */
#include <limits.h>
#include <stdlib.h>

#include "algo/cpu/choose.h"
#include "algo/value/pins.h"

/* The nodes that have cores, by ascending ordinal. */
typedef struct Nodes
{
	FreeNode *items;
	int count;
} Nodes;

typedef struct Chooser
{
	const Env *env;
	const CoreSupply *supply;
	const CoreRequest *request;
	Nodes nodes;
	CpuRequest asked;
	int wanted;

	/* Less what the searched plans take. */
	HostCore *cores;
	Amount *node_memory;
	Amount memory;

	CorePlan *plans;
	int count;
	int room;
} Chooser;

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
			nodes.items[listed++] = (FreeNode){supply->cores[i].numa, -1, -1};
	qsort(nodes.items, listed, sizeof(FreeNode), compare_by_ordinal);
	for (int i = 0; i < listed; i++)
		if (i == 0 || nodes.items[i].ordinal != nodes.items[nodes.count - 1].ordinal)
			nodes.items[nodes.count++] = nodes.items[i];
	for (int i = 0; i < supply->node_count; i++)
	{
		FreeNode *node = find_node(nodes, supply->nodes[i].ordinal);

		if (node != NULL)
			*node = supply->nodes[i];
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

static void
describe_host(Chooser *chooser)
{
	const CoreSupply *supply = chooser->supply;
	Nodes nodes = chooser->nodes;

	chooser->cores = env_zalloc(chooser->env, supply->core_count, sizeof(HostCore));
	chooser->node_memory = env_alloc(chooser->env, nodes.count, sizeof(Amount));
	chooser->memory = supply->ram;
	for (int i = 0; i < supply->core_count; i++)
	{
		const FreeCore *core = &supply->cores[i];

		chooser->cores[i].free = to_pieces(core->free, chooser->request->share_base);
		chooser->cores[i].node = core->numa < 0 ? NO_NODE : (int) (find_node(nodes, core->numa) - nodes.items);
	}
	mark_origin(supply, chooser->request, chooser->cores);
	for (int i = 0; i < nodes.count; i++)
		chooser->node_memory[i] = nodes.items[i].memory < 0 ? supply->ram : nodes.items[i].memory;
}

/* Unpinned bookings take from the instance's cpu and from no core, so the total can run out first. */
static int
plans_wanted(const CoreSupply *supply, const CoreRequest *request)
{
	int wanted = request->max_plans == ALL_PLANS ? INT_MAX : request->max_plans;

	if (request->ram > 0)
		wanted = (int) amount_min(wanted, amount_max(supply->ram, 0) / request->ram);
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

static void
add_plan(Chooser *chooser, CorePlan plan)
{
	chooser->plans = env_reserve(chooser->env, chooser->plans, chooser->count, &chooser->room, sizeof(CorePlan));
	chooser->plans[chooser->count++] = plan;
}

static CoreStatus
add_planned(Chooser *chooser)
{
	const Env *env = chooser->env;
	CpuHost host = {
		chooser->cores, chooser->supply->core_count, chooser->node_memory, chooser->nodes.count, chooser->memory};
	CpuPlans found;
	CoreStatus status;

	chooser->asked.max_plans = chooser->wanted - chooser->count;
	status = plan_cpus(env, &host, &chooser->asked, &found);
	if (status == CORE_OK && found.count == 0)
		status = plan_cpus_exactly(env, &host, &chooser->asked, &found);
	if (status != CORE_OK)
		return status;
	if (found.count > MAX_PLANS - chooser->count)
		return CORE_TOO_MANY_PLANS;
	for (int i = 0; i < found.count; i++)
	{
		env->check_cancel();
		add_plan(chooser,
				 repeats_previous(&found, i)
					 ? chooser->plans[chooser->count - 1]
					 : pin_plan(env, chooser->supply, chooser->request, chooser->nodes, &found.items[i]));
	}
	return CORE_OK;
}

/* The cores that are on no node count as one more, whose memory is not tracked. */
static NodeSearch
describe_search(const Chooser *chooser)
{
	const CoreRequest *request = chooser->request;
	Nodes nodes = chooser->nodes;
	NodeSearch search = {.fitter = {.env = chooser->env,
									.request = &chooser->asked,
									.full_pcpus = request->policy.full_pcpus,
									.cores = env_alloc(chooser->env, chooser->supply->core_count, sizeof(FitCore)),
									.core_count = chooser->supply->core_count,
									.node_count = nodes.count},
						 .nodes = env_alloc(chooser->env, nodes.count + 1, sizeof(FitNode)),
						 .policy = request->policy.numa};

	for (int i = 0; i < nodes.count; i++)
		search.nodes[i] =
			(FitNode){.memory = nodes.items[i].memory,
					  .capacity = nodes.items[i].capacity,
					  .origin = pins_amount(request->keep, (Pin){PIN_NUMA_MEMORY, nodes.items[i].ordinal})};
	search.nodes[nodes.count] = (FitNode){.memory = -1, .capacity = -1};
	for (int i = 0; i < request->card_node_count; i++)
	{
		const FreeNode *node = find_node(nodes, request->card_nodes[i]);

		if (node != NULL)
			search.nodes[node - nodes.items].near = true;
	}
	for (int i = 0; i < search.fitter.core_count; i++)
	{
		const HostCore *core = &chooser->cores[i];
		int node = core->node == NO_NODE ? nodes.count : core->node;
		int physical = chooser->supply->physical == NULL ? i : chooser->supply->physical[i];

		search.fitter.cores[i] = (FitCore){core->free, core->origin, node, physical, search.nodes[node].near};
		if (core->node == NO_NODE)
			search.fitter.node_count = nodes.count + 1;
	}
	return search;
}

static CorePlan
pin_fit(const Chooser *chooser, const Fit *fit)
{
	ResourcesBuilder builder = {.env = chooser->env};
	Nodes nodes = chooser->nodes;

	for (int i = 0; i < chooser->supply->core_count; i++)
		if (fit->pieces[i] > 0)
			pins_add(&builder,
					 (Pin){PIN_CORE, chooser->supply->cores[i].ordinal},
					 fit->pieces[i] * AMOUNT_ONE / chooser->request->share_base);
	for (int i = 0; i < nodes.count; i++)
		if (fit->memory[i] > 0)
			pins_add(&builder, (Pin){PIN_NUMA_MEMORY, nodes.items[i].ordinal}, fit->memory[i]);
	return (CorePlan){fit->node == NO_NODE || fit->node == nodes.count ? -1 : nodes.items[fit->node].ordinal,
					  resources_finish(&builder)};
}

static void
deduct_fit(Chooser *chooser, const Fit *fit)
{
	for (int i = 0; i < chooser->supply->core_count; i++)
		chooser->cores[i].free -= fit->pieces[i];
	for (int i = 0; i < chooser->nodes.count; i++)
		chooser->node_memory[i] -= fit->memory[i];
	chooser->memory -= chooser->request->ram;
}

static CoreStatus
add_searched(Chooser *chooser, int wanted)
{
	NodeSearch search = describe_search(chooser);
	CoreStatus status = node_search_begin(&search);

	while (status == CORE_OK && chooser->count < wanted && node_search_best(&search))
	{
		if (chooser->count == MAX_PLANS)
			return CORE_TOO_MANY_PLANS;
		add_plan(chooser, pin_fit(chooser, &search.best));
		deduct_fit(chooser, &search.best);
		node_search_take(&search);
	}
	return status;
}

static CoreStatus
add_plans(Chooser *chooser)
{
	const CoreRequest *request = chooser->request;

	if (request->policy.numa != NUMA_ANY || request->policy.full_pcpus || request->card_node_count > 0)
		return add_searched(chooser, chooser->wanted);
	if (chooser->asked.has_origin)
	{
		CoreStatus status = add_searched(chooser, 1);

		if (status != CORE_OK || chooser->count == chooser->wanted)
			return status;
	}
	return add_planned(chooser);
}

CoreStatus
choose_cores(const Env *env, const CoreSupply *supply, const CoreRequest *request, CorePlan **plans, int *count)
{
	Chooser chooser = {.env = env,
					   .supply = supply,
					   .request = request,
					   .nodes = list_nodes(env, supply),
					   .asked = {.pieces = to_pieces(request->cpu, request->share_base),
								 .memory = request->ram,
								 .has_origin = pins_total(request->keep, PIN_CORE) > 0,
								 .share_base = request->share_base,
								 .max_fragment_cores = request->max_fragment_cores},
					   .wanted = plans_wanted(supply, request)};
	CoreStatus status = check_cpu_request(&chooser.asked);

	if (status == CORE_OK && request->cpu % AMOUNT_ONE * request->share_base % AMOUNT_ONE != 0)
		status = CORE_PARTIAL_PIECE;
	if (status == CORE_OK && chooser.wanted > 0)
	{
		describe_host(&chooser);
		status = add_plans(&chooser);
	}
	*plans = chooser.plans;
	*count = status == CORE_OK ? chooser.count : 0;
	return status;
}
