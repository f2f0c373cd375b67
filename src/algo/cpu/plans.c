/*
 * plans.c
 *	  Runs the CPU planner's passes: one in each NUMA node, then one across all.
 */
#include <limits.h>

#include "algo/cpu/plans.h"

typedef struct Planner
{
	const Allocator *alloc;
	const CpuRequest *request;
	int wanted;	   /* plans in all */
	HostCpu *cpus; /* less what the plans so far take */
	Amount memory; /* likewise */
	CpuPlans *plans;
} Planner;

typedef struct Node
{
	int *members;
	int member_count;
	int allocated;
	bool in_origin;
} Node;

CpuStatus
check_cpu_request(const CpuRequest *request)
{
	if (request->share_base < 1 || request->share_base > MAX_SHARE_BASE)
		return CPU_BAD_SHARE_BASE;
	if (request->max_fragment_cores < NO_FRAGMENT_LIMIT)
		return CPU_BAD_FRAGMENT_LIMIT;
	return request->pieces < 1 ? CPU_BELOW_ONE_PIECE : CPU_OK;
}

static CpuStatus
check_input(const CpuHost *host, const CpuRequest *request)
{
	CpuStatus status = check_cpu_request(request);
	Amount shares = 0;

	if (status != CPU_OK)
		return status;
	if (host->cpu_count > MAX_HOST_CPUS)
		return CPU_TOO_MANY_CPUS;
	for (int i = 0; i < host->cpu_count; i++)
		shares += amount_max(host->cpus[i].free / request->share_base, 0);
	return shares > MAX_HOST_SHARES ? CPU_TOO_MANY_SHARES : CPU_OK;
}

static Node *
divide_into_nodes(const Allocator *alloc, const CpuHost *host)
{
	Node *nodes = allocate_zeroed(alloc, host->node_count, sizeof(Node));

	for (int i = 0; i < host->cpu_count; i++)
	{
		Node *node;

		if (host->cpus[i].node == NO_NODE)
			continue;
		node = &nodes[host->cpus[i].node];
		node->members = array_reserve(alloc, node->members, node->member_count, &node->allocated, sizeof(int));
		node->members[node->member_count++] = i;
		node->in_origin |= host->cpus[i].origin > 0;
	}
	return nodes;
}

static void
deduct(Planner *planner, const CpuPlan *plan)
{
	for (int i = 0; i < planner->plans->whole_count; i++)
		planner->cpus[plan->whole[i]].free -= planner->request->share_base;
	if (planner->plans->remainder > 0)
		planner->cpus[plan->fragment].free -= planner->plans->remainder;
	planner->memory -= planner->request->memory;
}

static CpuStatus
run_pass(Planner *planner, int node, const int *members, int member_count, Amount memory)
{
	CpuPlans *plans = planner->plans;
	int first = plans->count;
	Amount wanted = planner->wanted - first;
	Pass pass = {planner->alloc, planner->request, planner->cpus, members, member_count, node, 0};
	CpuStatus status;

	if (planner->request->memory > 0)
		wanted = amount_min(wanted, amount_min(memory, planner->memory) / planner->request->memory);
	if (wanted <= 0 || plans->whole_count + (plans->remainder > 0) > member_count)
		return CPU_OK;
	planner->alloc->check_cancel();
	pass.wanted = (int) wanted;
	status = plan_pass(&pass, plans);
	for (int i = first; i < plans->count; i++)
		deduct(planner, &plans->items[i]);
	return status;
}

/* The nodes where the workload sits now go first. */
static CpuStatus
run_local_passes(Planner *planner, const CpuHost *host)
{
	Node *nodes = divide_into_nodes(planner->alloc, host);
	CpuStatus status = CPU_OK;

	for (int in_origin = 1; in_origin >= 0; in_origin--)
		for (int i = 0; i < host->node_count && status == CPU_OK; i++)
			if (nodes[i].in_origin == in_origin)
				status = run_pass(planner, i, nodes[i].members, nodes[i].member_count, host->node_memory[i]);
	return status;
}

static CpuStatus
run_cross_pass(Planner *planner, const CpuHost *host)
{
	int *members = allocate(planner->alloc, host->cpu_count, sizeof(int));

	for (int i = 0; i < host->cpu_count; i++)
		members[i] = i;
	return run_pass(planner, NO_NODE, members, host->cpu_count, planner->memory);
}

CpuStatus
plan_cpus(const Allocator *alloc, const CpuHost *host, const CpuRequest *request, CpuPlans *plans)
{
	int wanted = request->max_plans == ALL_PLANS ? INT_MAX : request->max_plans;
	Planner planner = {alloc, request, wanted, NULL, host->memory, plans};
	CpuStatus status = check_input(host, request);

	*plans = (CpuPlans){0};
	if (status != CPU_OK)
		return status;
	plans->whole_count = request->pieces / request->share_base;
	plans->remainder = request->pieces % request->share_base;
	planner.cpus = allocate(alloc, host->cpu_count, sizeof(HostCpu));
	for (int i = 0; i < host->cpu_count; i++)
		planner.cpus[i] = host->cpus[i];

	status = run_local_passes(&planner, host);
	return status == CPU_OK ? run_cross_pass(&planner, host) : status;
}
