/*
 * choose.c
 *	  Choosing an instance's CPUs for a pinned booking.
 *
 * This translates between the tables' terms (shares, ordinals, pins) and the
 * CPU planner's (pieces, indexes).
 */
#include <limits.h>
#include <stdlib.h>

#include "algo/cpu/choose.h"
#include "algo/value/pins.h"
#include "algo/value/sort.h"

/* The nodes that have CPUs, by ascending ordinal. */
typedef struct Nodes
{
	FreeNode *items;
	int count;
} Nodes;

typedef struct Chooser
{
	const Allocator *alloc;
	const CpuSupply *supply;
	const CpuPinRequest *request;
	Nodes nodes;
	CpuRequest asked;
	int wanted;

	/* Less what the searched plans take. */
	HostCpu *cpus;
	Amount *node_memory;
	Amount memory;

	CpuPinPlan *plans;
	int count;
	int allocated;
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

/* Serves for both FreeCpu and FreeNode, which begin with their ordinal. */
static int
compare_by_ordinal(const void *a, const void *b)
{
	return COMPARE(*(const int *) a, *(const int *) b);
}

static FreeNode *
find_node(Nodes nodes, int ordinal)
{
	return bsearch(&ordinal, nodes.items, nodes.count, sizeof(FreeNode), compare_by_ordinal);
}

static Nodes
list_nodes(const Allocator *alloc, const CpuSupply *supply)
{
	Nodes nodes = {allocate(alloc, supply->cpu_count, sizeof(FreeNode)), 0};
	int listed = 0;

	for (int i = 0; i < supply->cpu_count; i++)
		if (supply->cpus[i].numa >= 0)
			nodes.items[listed++] = (FreeNode){supply->cpus[i].numa, -1, -1};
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
mark_origin(const CpuSupply *supply, const CpuPinRequest *request, HostCpu *cpus)
{
	ResourcesReader reader = resources_reader(request->keep);
	Quantity quantity;
	Pin pin;

	while (supply->cpu_count > 0 && resources_next(&reader, &quantity))
	{
		const FreeCpu *cpu;

		if (!pin_parse(quantity.name, quantity.length, &pin) || pin.kind != PIN_CPU)
			continue;
		cpu = bsearch(&pin.ordinal, supply->cpus, supply->cpu_count, sizeof(FreeCpu), compare_by_ordinal);
		if (cpu != NULL)
			cpus[cpu - supply->cpus].origin = to_pieces(quantity.amount, request->share_base);
	}
}

static void
describe_host(Chooser *chooser)
{
	const CpuSupply *supply = chooser->supply;
	Nodes nodes = chooser->nodes;

	chooser->cpus = allocate_zeroed(chooser->alloc, supply->cpu_count, sizeof(HostCpu));
	chooser->node_memory = allocate(chooser->alloc, nodes.count, sizeof(Amount));
	chooser->memory = supply->ram;
	for (int i = 0; i < supply->cpu_count; i++)
	{
		const FreeCpu *cpu = &supply->cpus[i];

		chooser->cpus[i].free = to_pieces(cpu->free, chooser->request->share_base);
		chooser->cpus[i].node = cpu->numa < 0 ? NO_NODE : (int) (find_node(nodes, cpu->numa) - nodes.items);
	}
	mark_origin(supply, chooser->request, chooser->cpus);
	for (int i = 0; i < nodes.count; i++)
		chooser->node_memory[i] = nodes.items[i].memory < 0 ? supply->ram : nodes.items[i].memory;
}

/* Unpinned bookings count against the total but hold no particular CPU, so the total can run out first. */
static int
plans_wanted(const CpuSupply *supply, const CpuPinRequest *request)
{
	int wanted = request->max_plans == ALL_PLANS ? INT_MAX : request->max_plans;

	if (request->ram > 0)
		wanted = (int) amount_min(wanted, amount_max(supply->ram, 0) / request->ram);
	return request->cpu > 0 ? (int) amount_min(wanted, amount_max(supply->cpu, 0) / request->cpu) : 0;
}

static CpuPinPlan
pin_plan(const Allocator *alloc, const CpuSupply *supply, const CpuPinRequest *request, Nodes nodes,
		 const CpuPlan *plan)
{
	ResourcesBuilder builder = {.alloc = alloc};
	const FreeNode *node = plan->node == NO_NODE ? NULL : &nodes.items[plan->node];

	for (int i = 0; i < request->cpu / AMOUNT_ONE; i++)
		pins_add(&builder, (Pin){PIN_CPU, supply->cpus[plan->whole[i]].ordinal}, AMOUNT_ONE);
	if (request->cpu % AMOUNT_ONE > 0)
		pins_add(&builder, (Pin){PIN_CPU, supply->cpus[plan->fragment].ordinal}, request->cpu % AMOUNT_ONE);
	if (node != NULL && node->memory >= 0 && request->ram > 0)
		pins_add(&builder, (Pin){PIN_NUMA_MEMORY, node->ordinal}, request->ram);
	return (CpuPinPlan){node == NULL ? -1 : node->ordinal, resources_finish(&builder)};
}

/* A small request gets many slots in a row on one CPU, and those plans can share their pins. */
static bool
repeats_previous(const CpuPlans *plans, int index)
{
	const CpuPlan *plan = &plans->items[index];

	return index > 0 && plans->whole_count == 0 && plan->fragment == plan[-1].fragment && plan->node == plan[-1].node;
}

static void
add_plan(Chooser *chooser, CpuPinPlan plan)
{
	chooser->plans =
		array_reserve(chooser->alloc, chooser->plans, chooser->count, &chooser->allocated, sizeof(CpuPinPlan));
	chooser->plans[chooser->count++] = plan;
}

static CpuStatus
add_planned(Chooser *chooser)
{
	const Allocator *alloc = chooser->alloc;
	CpuHost host = {
		chooser->cpus, chooser->supply->cpu_count, chooser->node_memory, chooser->nodes.count, chooser->memory};
	CpuPlans found;
	CpuStatus status;

	chooser->asked.max_plans = chooser->wanted - chooser->count;
	status = plan_cpus(alloc, &host, &chooser->asked, &found);
	if (status != CPU_OK)
		return status;
	if (found.count > MAX_PLANS - chooser->count)
		return CPU_TOO_MANY_PLANS;
	for (int i = 0; i < found.count; i++)
	{
		alloc->check_cancel();
		add_plan(chooser,
				 repeats_previous(&found, i)
					 ? chooser->plans[chooser->count - 1]
					 : pin_plan(alloc, chooser->supply, chooser->request, chooser->nodes, &found.items[i]));
	}
	return CPU_OK;
}

/* The CPUs that are on no node count as one more, whose memory is not tracked. */
static NodeSearch
describe_search(const Chooser *chooser)
{
	const CpuPinRequest *request = chooser->request;
	Nodes nodes = chooser->nodes;
	NodeSearch search = {.fitter = {.alloc = chooser->alloc,
									.request = &chooser->asked,
									.full_pcpus = request->policy.full_pcpus,
									.cpus = allocate(chooser->alloc, chooser->supply->cpu_count, sizeof(FitCpu)),
									.cpu_count = chooser->supply->cpu_count,
									.node_count = nodes.count},
						 .nodes = allocate(chooser->alloc, nodes.count + 1, sizeof(FitNode)),
						 .policy = request->policy.numa};

	for (int i = 0; i < nodes.count; i++)
		search.nodes[i] =
			(FitNode){.memory = nodes.items[i].memory < 0 ? -1 : chooser->node_memory[i],
					  .capacity = nodes.items[i].capacity,
					  .origin = pins_amount(request->keep, (Pin){PIN_NUMA_MEMORY, nodes.items[i].ordinal})};
	search.nodes[nodes.count] = (FitNode){.memory = -1, .capacity = -1};
	for (int i = 0; i < request->gpu_node_count; i++)
	{
		const FreeNode *node = find_node(nodes, request->gpu_nodes[i]);

		if (node != NULL)
			search.nodes[node - nodes.items].near = true;
	}
	for (int i = 0; i < search.fitter.cpu_count; i++)
	{
		const HostCpu *cpu = &chooser->cpus[i];
		int node = cpu->node == NO_NODE ? nodes.count : cpu->node;
		int physical = chooser->supply->physical == NULL ? i : chooser->supply->physical[i];

		search.fitter.cpus[i] = (FitCpu){cpu->free, cpu->origin, node, physical, search.nodes[node].near};
		if (cpu->node == NO_NODE)
			search.fitter.node_count = nodes.count + 1;
	}
	return search;
}

static CpuPinPlan
pin_fit(const Chooser *chooser, const CpuFit *fit)
{
	ResourcesBuilder builder = {.alloc = chooser->alloc};
	Nodes nodes = chooser->nodes;

	for (int i = 0; i < chooser->supply->cpu_count; i++)
		if (fit->pieces[i] > 0)
			pins_add(&builder,
					 (Pin){PIN_CPU, chooser->supply->cpus[i].ordinal},
					 fit->pieces[i] * AMOUNT_ONE / chooser->request->share_base);
	for (int i = 0; i < nodes.count; i++)
		if (fit->memory[i] > 0)
			pins_add(&builder, (Pin){PIN_NUMA_MEMORY, nodes.items[i].ordinal}, fit->memory[i]);
	return (CpuPinPlan){fit->node == NO_NODE || fit->node == nodes.count ? -1 : nodes.items[fit->node].ordinal,
						resources_finish(&builder)};
}

static void
deduct_fit(Chooser *chooser, const CpuFit *fit)
{
	for (int i = 0; i < chooser->supply->cpu_count; i++)
		chooser->cpus[i].free -= fit->pieces[i];
	for (int i = 0; i < chooser->nodes.count; i++)
		chooser->node_memory[i] -= fit->memory[i];
	chooser->memory -= chooser->request->ram;
}

static CpuStatus
add_searched(Chooser *chooser, int wanted)
{
	NodeSearch search = describe_search(chooser);
	CpuStatus status = node_search_begin(&search);

	while (status == CPU_OK && chooser->count < wanted && node_search_best(&search))
	{
		if (chooser->count == MAX_PLANS)
			return CPU_TOO_MANY_PLANS;
		add_plan(chooser, pin_fit(chooser, &search.best));
		deduct_fit(chooser, &search.best);
		node_search_take(&search);
	}
	return status;
}

/*
 * eru2's planner lists most plans, but knows no policy and can miss the only one, since it takes no whole CPU from one
 * that has, say, one and a half free.  The exact search does what it cannot.
 */
static CpuStatus
add_plans(Chooser *chooser)
{
	const CpuPinRequest *request = chooser->request;
	CpuStatus status = CPU_OK;
	int searched;

	if (request->policy.numa != NUMA_ANY || request->policy.full_pcpus || request->gpu_node_count > 0)
		return add_searched(chooser, chooser->wanted);
	if (chooser->asked.has_origin)
		status = add_searched(chooser, 1);
	searched = chooser->count;
	if (status == CPU_OK && searched < chooser->wanted)
		status = add_planned(chooser);
	if (status == CPU_OK && chooser->count == searched && searched < chooser->wanted)
		status = add_searched(chooser, searched + 1);
	return status;
}

CpuStatus
choose_cpus(const Allocator *alloc, const CpuSupply *supply, const CpuPinRequest *request, CpuPinPlan **plans,
			int *count)
{
	Chooser chooser = {.alloc = alloc,
					   .supply = supply,
					   .request = request,
					   .nodes = list_nodes(alloc, supply),
					   .asked = {.pieces = to_pieces(request->cpu, request->share_base),
								 .memory = request->ram,
								 .has_origin = pins_total(request->keep, PIN_CPU) > 0,
								 .share_base = request->share_base,
								 .max_fragment_cores = request->max_fragment_cores},
					   .wanted = plans_wanted(supply, request)};
	CpuStatus status = check_cpu_request(&chooser.asked);

	if (status == CPU_OK && request->cpu % AMOUNT_ONE * request->share_base % AMOUNT_ONE != 0)
		status = CPU_PARTIAL_PIECE;
	if (status == CPU_OK && chooser.wanted > 0)
	{
		describe_host(&chooser);
		status = add_plans(&chooser);
	}
	*plans = chooser.plans;
	*count = status == CPU_OK ? chooser.count : 0;
	return status;
}
