/*
 * cpu_pick.c
 *	  Choosing an instance's CPUs for a booking.
 */
#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/varlena.h"

#include "placement/cpu_pick.h"
#include "util/pg_allocator.h"

static const char *const numa_policy_names[] = {
	[NUMA_BEST_EFFORT] = "best-effort",
	[NUMA_RESTRICTED] = "restricted",
	[NUMA_SINGLE_NODE] = "single-numa-node",
};

/* Returns false if the name is unknown or contradicts an earlier one. */
static bool
add_policy(CpuPolicy *policy, const char *name)
{
	if (strcmp(name, "full-pcpus-only") == 0)
	{
		policy->full_pcpus = true;
		return true;
	}
	for (NumaPolicy numa = NUMA_BEST_EFFORT; numa < lengthof(numa_policy_names); numa++)
		if (strcmp(name, numa_policy_names[numa]) == 0 && policy->numa == NUMA_ANY)
		{
			policy->numa = numa;
			return true;
		}
	return false;
}

CpuPolicy
cpu_policy_parse(const char *text)
{
	CpuPolicy policy = {NUMA_ANY, false};
	List *names;
	bool valid;

	if (text == NULL)
		return policy;
	valid = SplitGUCList(pstrdup(text), ',', &names) && names != NIL;
	for (int i = 0; valid && i < list_length(names); i++)
		valid = add_policy(&policy, list_nth(names, i));
	if (!valid)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid CPU policy \"%s\"", text),
				errhint("Use one of best-effort, restricted and single-numa-node, or full-pcpus-only, "
						"or both with a comma between them."));
	return policy;
}

/* Core numbers start again in each socket. */
static int
compare_physical(const CpuDevice *one, const CpuDevice *other)
{
	int order = strcmp(one->physical_core, other->physical_core);

	return order != 0 ? order : strcmp(one->socket ? one->socket : "", other->socket ? other->socket : "");
}

static int
compare_threads(const void *a, const void *b)
{
	const CpuDevice *one = *(const CpuDevice *const *) a;
	const CpuDevice *other = *(const CpuDevice *const *) b;
	int order = compare_physical(one, other);

	return order != 0 ? order : (one > other) - (one < other);
}

/* For each logical CPU, the index of the first of its siblings.  One with no "core" label has none. */
static int *
find_siblings(const CpuDevices *cpus)
{
	int *physical = palloc(cpus->count * sizeof(int));
	const CpuDevice **threads = palloc(cpus->count * sizeof(CpuDevice *));
	int count = 0;

	for (int i = 0; i < cpus->count; i++)
	{
		physical[i] = i;
		if (cpus->items[i].physical_core != NULL)
			threads[count++] = &cpus->items[i];
	}
	qsort(threads, count, sizeof(CpuDevice *), compare_threads);
	for (int i = 1; i < count; i++)
		if (compare_physical(threads[i - 1], threads[i]) == 0)
			physical[threads[i] - cpus->items] = physical[threads[i - 1] - cpus->items];
	return physical;
}

CpuSupply
cpu_supply(const KeyTimeline *kt, const Headroom *room)
{
	const Devices *devices = devices_of(kt);
	FreeCpu *cpus = palloc(devices->cpus.count * sizeof(FreeCpu));
	FreeNode *nodes = palloc(devices->nodes.count * sizeof(FreeNode));

	for (int i = 0; i < devices->cpus.count; i++)
	{
		const CpuDevice *cpu = &devices->cpus.items[i];

		cpus[i] = (FreeCpu){cpu->ordinal, cpu->numa, amount_max(headroom_free(room, cpu->dimension), 0)};
	}
	for (int i = 0; i < devices->nodes.count; i++)
	{
		const CpuDevice *node = &devices->nodes.items[i];

		nodes[i] = (FreeNode){node->ordinal,
							  amount_max(headroom_free(room, node->dimension), 0),
							  room->extremes[node->dimension].capacity};
	}
	return (CpuSupply){.cpus = cpus,
					   .cpu_count = devices->cpus.count,
					   .nodes = nodes,
					   .node_count = devices->nodes.count,
					   .cpu = amount_max(headroom_free(room, DIMENSION_CPU), 0),
					   .ram = amount_max(headroom_free(room, DIMENSION_RAM), 0),
					   .physical = find_siblings(&devices->cpus)};
}

void
prefer_nodes_of_gpus(CpuPinRequest *request, const KeyTimeline *kt, Resources pins)
{
	const Gpus *gpus = &devices_of(kt)->gpus;
	int *nodes = palloc(gpus->count * sizeof(int));

	request->gpu_nodes = nodes;
	request->gpu_node_count = 0;
	for (const Gpu *gpu = gpus->items; gpu < gpus->items + gpus->count; gpu++)
		if (gpu->numa >= 0 && (pins_amount(pins, (Pin){PIN_GPU, gpu->ordinal}) > 0 ||
							   pins_amount(pins, (Pin){PIN_GPU_MEMORY, gpu->ordinal}) > 0))
			nodes[request->gpu_node_count++] = gpu->numa;
}

bool
pick_cpus(const KeyTimeline *kt, const Headroom *room, const CpuSpec *spec, Resources *pins)
{
	CpuSupply supply = cpu_supply(kt, room);
	CpuPinRequest request = {.cpu = resources_amount(spec->demand, "cpu"),
							 .ram = resources_amount(spec->demand, "ram"),
							 .keep = spec->keep,
							 .share_base = DEFAULT_SHARE_BASE,
							 .max_fragment_cores = NO_FRAGMENT_LIMIT,
							 .max_plans = 1,
							 .policy = cpu_policy_parse(spec->policy)};
	CpuPinPlan *plans;
	int count;

	prefer_nodes_of_gpus(&request, kt, spec->gpus);
	report_cpu_status(choose_cpus(&pg_allocator, &supply, &request, &plans, &count), &request);
	if (count > 0)
		*pins = plans[0].pins;
	return count > 0;
}
