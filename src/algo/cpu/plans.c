/*
 * plans.c
 *	  Runs the CPU planner's passes: one in each NUMA node, then one across all.
 */
#include <limits.h>

#include "algo/cpu/plans.h"
#include "algo/cpu/plans_pass.h"

typedef CoreStatus (*PassFunction)(const Pass *pass, CpuPlans *plans);

typedef struct Planner
{
	const Env *env;
	const CpuRequest *request;
	PassFunction run;
	int wanted;		 /* plans in all */
	HostCore *cores; /* less what the plans so far take */
	Amount memory;	 /* likewise */
	CpuPlans *plans;
} Planner;

typedef struct Node
{
	int *members;
	int member_count;
	int room;
	bool in_origin;
} Node;

CoreStatus
check_cpu_request(const CpuRequest *request)
{
	if (request->share_base < 1 || request->share_base > MAX_SHARE_BASE)
		return CORE_BAD_SHARE_BASE;
	if (request->max_fragment_cores < NO_FRAGMENT_LIMIT)
		return CORE_BAD_FRAGMENT_LIMIT;
	return request->pieces < 1 ? CORE_BELOW_ONE_PIECE : CORE_OK;
}

static CoreStatus
check_input(const CpuHost *host, const CpuRequest *request)
{
	CoreStatus status = check_cpu_request(request);
	Amount shares = 0;

	if (status != CORE_OK)
		return status;
	if (host->core_count > MAX_HOST_CORES)
		return CORE_TOO_MANY_CORES;
	for (int i = 0; i < host->core_count; i++)
		shares += amount_max(host->cores[i].free / request->share_base, 0);
	return shares > MAX_HOST_SHARES ? CORE_TOO_MANY_SHARES : CORE_OK;
}

static Node *
divide_into_nodes(const Env *env, const CpuHost *host)
{
	Node *nodes = env_zalloc(env, host->node_count, sizeof(Node));

	for (int i = 0; i < host->core_count; i++)
	{
		Node *node;

		if (host->cores[i].node == NO_NODE)
			continue;
		node = &nodes[host->cores[i].node];
		node->members = env_reserve(env, node->members, node->member_count, &node->room, sizeof(int));
		node->members[node->member_count++] = i;
		node->in_origin |= host->cores[i].origin > 0;
	}
	return nodes;
}

static void
deduct(Planner *planner, const CpuPlan *plan)
{
	for (int i = 0; i < planner->plans->whole_count; i++)
		planner->cores[plan->whole[i]].free -= planner->request->share_base;
	if (planner->plans->remainder > 0)
		planner->cores[plan->fragment].free -= planner->plans->remainder;
	planner->memory -= planner->request->memory;
}

static CoreStatus
run_pass(Planner *planner, int node, const int *members, int member_count, Amount memory)
{
	CpuPlans *plans = planner->plans;
	int first = plans->count;
	Amount wanted = planner->wanted - first;
	Pass pass = {planner->env, planner->request, planner->cores, members, member_count, node, 0};
	CoreStatus status;

	if (planner->request->memory > 0)
		wanted = amount_min(wanted, amount_min(memory, planner->memory) / planner->request->memory);
	if (wanted <= 0 || plans->whole_count + (plans->remainder > 0) > member_count)
		return CORE_OK;
	planner->env->check_cancel();
	pass.wanted = (int) wanted;
	status = planner->run(&pass, plans);
	for (int i = first; i < plans->count; i++)
		deduct(planner, &plans->items[i]);
	return status;
}

/* The nodes where the workload sits now go first. */
static CoreStatus
run_local_passes(Planner *planner, const CpuHost *host)
{
	Node *nodes = divide_into_nodes(planner->env, host);
	CoreStatus status = CORE_OK;

	for (int in_origin = 1; in_origin >= 0; in_origin--)
		for (int i = 0; i < host->node_count && status == CORE_OK; i++)
			if (nodes[i].in_origin == in_origin)
				status = run_pass(planner, i, nodes[i].members, nodes[i].member_count, host->node_memory[i]);
	return status;
}

static CoreStatus
run_cross_pass(Planner *planner, const CpuHost *host)
{
	int *members = env_alloc(planner->env, host->core_count, sizeof(int));

	for (int i = 0; i < host->core_count; i++)
		members[i] = i;
	return run_pass(planner, NO_NODE, members, host->core_count, planner->memory);
}

static CoreStatus
run_passes(const Env *env, const CpuHost *host, const CpuRequest *request, PassFunction run, int wanted,
		   CpuPlans *plans)
{
	Planner planner = {env, request, run, wanted, NULL, host->memory, plans};
	CoreStatus status = check_input(host, request);

	*plans = (CpuPlans){0};
	if (status != CORE_OK)
		return status;
	plans->whole_count = request->pieces / request->share_base;
	plans->remainder = request->pieces % request->share_base;
	planner.cores = env_alloc(env, host->core_count, sizeof(HostCore));
	for (int i = 0; i < host->core_count; i++)
		planner.cores[i] = host->cores[i];

	status = run_local_passes(&planner, host);
	return status == CORE_OK ? run_cross_pass(&planner, host) : status;
}

CoreStatus
plan_cpus(const Env *env, const CpuHost *host, const CpuRequest *request, CpuPlans *plans)
{
	int wanted = request->max_plans == ALL_PLANS ? INT_MAX : request->max_plans;

	return run_passes(env, host, request, plan_pass, wanted, plans);
}

CoreStatus
plan_cpus_exactly(const Env *env, const CpuHost *host, const CpuRequest *request, CpuPlans *plans)
{
	return run_passes(env, host, request, plan_pass_exactly, 1, plans);
}
