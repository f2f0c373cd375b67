/*
 * align.c
 *	  Choosing a booking's GPUs and CPUs together, on as few NUMA nodes as can be.
 *
 * The choosers of GPUs and of CPUs know little of each other.  So both are shown some of the nodes at a time.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "algo/gpu/repin.h"
#include "placement/align.h"

/* With more nodes than this there are too many sets of them, and each is tried only by itself. */
#define MAX_NODES_IN_SETS 8

typedef struct Alignment
{
	const KeyTimeline *kt;
	const Headroom *room;
	List *nodes;
	DeviceChooser choose;
	void *state;

	bool found;
	DeviceRank best;
	Headroom best_room;
} Alignment;

static List *
with_node(List *nodes, int node)
{
	return node < 0 ? nodes : list_append_unique_int(nodes, node);
}

static int
count_extra_nodes(const Devices *devices, const GpuPick *picks, int count, Resources cpus)
{
	List *nodes = NIL;

	for (int i = 0; i < count; i++)
		nodes = with_node(nodes, gpus_find(&devices->gpus, picks[i].ordinal)->numa);
	for (const CpuDevice *cpu = devices->cpus.items; cpu < devices->cpus.items + devices->cpus.count; cpu++)
		if (!list_member_int(nodes, cpu->numa) && pins_amount(cpus, (Pin){PIN_CPU, cpu->ordinal}) > 0)
			nodes = with_node(nodes, cpu->numa);
	return Max(list_length(nodes) - 1, 0);
}

/* How many nodes beyond the first it takes to have so many devices, given the node of each. */
static int
least_extra_nodes(List *node_of_each, int wanted)
{
	List *sizes = NIL;
	int nodes = 0;

	list_sort(node_of_each, list_int_cmp);
	for (int i = 0; i < list_length(node_of_each); i++)
	{
		if (i == 0 || list_nth_int(node_of_each, i) != list_nth_int(node_of_each, i - 1))
			sizes = lappend_int(sizes, 0);
		llast_int(sizes)++;
	}
	list_sort(sizes, list_int_cmp);
	for (; wanted > 0 && nodes < list_length(sizes); nodes++)
		wanted -= list_nth_int(sizes, list_length(sizes) - 1 - nodes);
	return Max(nodes - 1, 0);
}

static int
count_needed_nodes(const Devices *devices, int gpus, int cpus)
{
	List *of_gpus = NIL;
	List *of_cpus = NIL;
	int for_gpus;
	int for_cpus;

	for (int i = 0; i < devices->gpus.count; i++)
		of_gpus = lappend_int(of_gpus, devices->gpus.items[i].numa);
	for (int i = 0; i < devices->cpus.count; i++)
		of_cpus = lappend_int(of_cpus, devices->cpus.items[i].numa);
	for_gpus = least_extra_nodes(of_gpus, gpus);
	for_cpus = least_extra_nodes(of_cpus, cpus);
	return Max(for_gpus, for_cpus);
}

DeviceRank
rank_devices(const KeyTimeline *kt, const GpuPick *picks, int count, const Models *models, Resources demand,
			 Resources cpus)
{
	const Devices *devices = devices_of(kt);
	DeviceRank rank = {0};

	for (int i = 0; i < count; i++)
	{
		const Gpu *gpu = gpus_find(&devices->gpus, picks[i].ordinal);

		rank.mixes_models |= i > 0 && !gpus_are_alike(gpu, gpus_find(&devices->gpus, picks[0].ordinal));
		rank.model = Max(rank.model, gpu_model_rank(gpu, models));
	}
	if (count == 0 || cpus.size == 0)
		return rank;
	rank.extra_nodes = count_extra_nodes(devices, picks, count, cpus);
	if (rank.extra_nodes > 0)
		rank.needless_nodes = rank.extra_nodes - count_needed_nodes(devices, count, pins_common_cpus(cpus, cpus));
	rank.needless_nodes = Max(rank.needless_nodes, 0);
	rank.has_remote_memory =
		devices->nodes.count > 0 && pins_total(cpus, PIN_NUMA_MEMORY) < resources_amount(demand, "ram");
	return rank;
}

int
compare_device_ranks(DeviceRank one, DeviceRank other)
{
	if (one.mixes_models != other.mixes_models)
		return COMPARE(one.mixes_models, other.mixes_models);
	if (one.model != other.model)
		return COMPARE(one.model, other.model);
	return COMPARE(one.needless_nodes + one.has_remote_memory, other.needless_nodes + other.has_remote_memory);
}

List *
numa_nodes_of(const KeyTimeline *kt)
{
	const Devices *devices = devices_of(kt);
	List *nodes = NIL;

	for (int i = 0; i < devices->cpus.count; i++)
		nodes = with_node(nodes, devices->cpus.items[i].numa);
	for (int i = 0; i < devices->gpus.count; i++)
		nodes = with_node(nodes, devices->gpus.items[i].numa);
	return nodes;
}

static void
hide_unless_on(Headroom *room, int dimension, int node, const List *nodes)
{
	if (dimension != NO_DIMENSION && node >= 0 && !list_member_int(nodes, node))
		room->extremes[dimension].free = 0;
}

Headroom
headroom_on_nodes(const KeyTimeline *kt, const Headroom *room, const List *nodes)
{
	const Devices *devices = devices_of(kt);
	Headroom part = headroom_copy(room);

	for (int i = 0; i < devices->gpus.count; i++)
	{
		const Gpu *gpu = &devices->gpus.items[i];

		hide_unless_on(&part, gpu->share_dimension, gpu->numa, nodes);
		hide_unless_on(&part, gpu->memory_dimension, gpu->numa, nodes);
	}
	for (int i = 0; i < devices->cpus.count; i++)
		hide_unless_on(&part, devices->cpus.items[i].dimension, devices->cpus.items[i].numa, nodes);
	for (int i = 0; i < devices->nodes.count; i++)
		hide_unless_on(&part, devices->nodes.items[i].dimension, devices->nodes.items[i].ordinal, nodes);
	return part;
}

static void
try_nodes(Alignment *alignment, const List *nodes)
{
	Headroom part = headroom_on_nodes(alignment->kt, alignment->room, nodes);
	DeviceRank rank;

	CHECK_FOR_INTERRUPTS();

	/* A running booking may keep devices that it is not shown. */
	if (!alignment->choose(&part, &rank, alignment->state) || rank.extra_nodes >= list_length(nodes) ||
		(alignment->found && compare_device_ranks(rank, alignment->best) >= 0))
		return;
	alignment->found = true;
	alignment->best = rank;
	alignment->best_room = part;
}

/* Tries every way to add so many more nodes, from "first" on. */
static void
try_sets(Alignment *alignment, const List *chosen, int first, int more)
{
	if (more == 0)
		try_nodes(alignment, chosen);
	for (int i = first; more > 0 && i + more <= list_length(alignment->nodes); i++)
		try_sets(alignment, lappend_int(list_copy(chosen), list_nth_int(alignment->nodes, i)), i + 1, more - 1);
}

bool
choose_aligned(const KeyTimeline *kt, const Headroom *room, bool single_node, DeviceChooser choose, void *state)
{
	Alignment alignment = {kt, room, NIL, choose, state, .found = !single_node, .best_room = *room};
	int most_nodes;

	if (!choose(room, &alignment.best, state))
		return false;
	if ((single_node ? alignment.best.extra_nodes : alignment.best.needless_nodes) == 0 &&
		!alignment.best.has_remote_memory)
		return true;
	alignment.nodes = numa_nodes_of(kt);
	alignment.found |= alignment.best.extra_nodes == 0;
	most_nodes = single_node || list_length(alignment.nodes) > MAX_NODES_IN_SETS ? 1 : MAX_NODES_IN_SETS;
	for (int count = 1; count <= Min(most_nodes, Max(alignment.best.extra_nodes, 1)); count++)
		try_sets(&alignment, NIL, 0, count);
	return choose(&alignment.best_room, &alignment.best, state) && alignment.found;
}
