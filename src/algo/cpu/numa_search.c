/*
 * numa_search.c
 *	  The best NUMA nodes for one workload, under a policy.
 */
#include "algo/cpu/numa_search.h"

#define NO_MERIT ((Merit){.kept = -1})

static bool
is_better(const Merit *merit, const Merit *best)
{
	if (merit->kept != best->kept)
		return merit->kept > best->kept;
	if (merit->local != best->local)
		return merit->local;
	if (merit->all_near != best->all_near)
		return merit->all_near;
	if (merit->node_count != best->node_count)
		return merit->node_count < best->node_count;
	return merit->near != best->near ? merit->near > best->near : merit->kept_memory > best->kept_memory;
}

/* Spreads the memory over the allowed nodes, first where it is now.  False if they have too little. */
static bool
fit_memory(NodeSearch *search)
{
	CpuFit *fit = &search->trial;
	Amount left = search->fitter.request->memory;
	bool untracked = false;

	for (int staying = 1; staying >= 0; staying--)
		for (int i = 0; i < search->fitter.node_count; i++)
		{
			const FitNode *node = &search->nodes[i];
			Amount more = amount_min(amount_min(node->memory - fit->memory[i], left), staying ? node->origin : left);

			untracked |= search->allowed[i] && node->memory < 0;
			if (!search->allowed[i] || more <= 0)
				continue;
			fit->memory[i] += more;
			fit->merit.kept_memory += staying * more;
			left -= more;
		}
	return left == 0 || untracked;
}

/* Fits the workload to the allowed nodes, as "trial".  Unless it is local, it takes no node's memory. */
static bool
fit_allowed(NodeSearch *search, bool local)
{
	const Fitter *fitter = &search->fitter;
	CpuFit *fit = &search->trial;

	fitter->alloc->check_cancel();
	fit->merit = (Merit){.local = local, .all_near = true};
	memset(fit->memory, 0, fitter->node_count * sizeof(Amount));
	if ((local && !fit_memory(search)) || !fit_cpus(fitter, search->allowed, fit->pieces))
		return false;
	for (int i = 0; i < fitter->node_count; i++)
		if (search->allowed[i])
		{
			fit->node = fit->merit.node_count++ == 0 && local ? i : NO_NODE;
			fit->merit.all_near &= search->nodes[i].near;
		}
	for (int i = 0; i < fitter->cpu_count; i++)
	{
		fit->merit.kept += fit->pieces[i] > 0 && fitter->cpus[i].origin > 0;
		fit->merit.near += fit->pieces[i] > 0 && fitter->cpus[i].near;
	}
	return true;
}

static void
keep_if_better(NodeSearch *search)
{
	CpuFit former = search->best;

	if (!is_better(&search->trial.merit, &former.merit))
		return;
	search->best = search->trial;
	search->trial = former;
}

/* Tries every way to allow "count" more nodes, from "first" on. */
static void
try_sets(NodeSearch *search, int first, int count)
{
	if (count == 0 && fit_allowed(search, true))
		keep_if_better(search);
	for (int i = first; count > 0 && i + count <= search->fitter.node_count; i++)
	{
		search->allowed[i] = true;
		try_sets(search, i + 1, count - 1);
		search->allowed[i] = false;
	}
}

bool
node_search_best(NodeSearch *search)
{
	int node_count = search->fitter.node_count;
	const Merit *best = &search->best.merit;
	bool may_stray = search->policy == NUMA_ANY || search->policy == NUMA_BEST_EFFORT;
	int near_count = 0;
	int most_kept;

	fitter_prepare(&search->fitter);
	search->best.merit = NO_MERIT;

	/* No set of nodes has an assignment, or keeps a CPU, that all of them together do not. */
	memset(search->allowed, true, node_count * sizeof(bool));
	if (node_count == 0 || !fit_allowed(search, false))
		return false;
	most_kept = search->trial.merit.kept;
	if (may_stray)
		keep_if_better(search);

	for (int i = 0; i < node_count; i++)
	{
		search->allowed[i] = search->nodes[i].near;
		near_count += search->nodes[i].near;
	}
	if (near_count > 1 && may_stray && fit_allowed(search, true))
		keep_if_better(search);

	memset(search->allowed, false, node_count * sizeof(bool));
	for (int count = 1; count <= search->most_nodes; count++)
	{
		try_sets(search, 0, count);
		if (best->kept == most_kept && best->local && best->node_count <= count)
			break;
	}
	return best->kept >= 0;
}

void
node_search_take(NodeSearch *search)
{
	for (int i = 0; i < search->fitter.cpu_count; i++)
	{
		search->fitter.cpus[i].free -= search->best.pieces[i];
		search->fitter.cpus[i].origin = 0;
	}
	for (int i = 0; i < search->fitter.node_count; i++)
	{
		search->nodes[i].memory -= search->best.memory[i];
		search->nodes[i].origin = 0;
	}
}

/* How many nodes the workload would need if it were alone on the host; 0 if it would not fit. */
static int
nodes_when_idle(const NodeSearch *search)
{
	const Fitter *fitter = &search->fitter;
	FitCpu *cpus = allocate(fitter->alloc, fitter->cpu_count, sizeof(FitCpu));
	CpuRequest request = *fitter->request;
	NodeSearch idle = *search;

	request.max_fragment_cores = NO_FRAGMENT_LIMIT;
	idle.fitter.request = &request;
	idle.fitter.cpus = cpus;
	idle.nodes = allocate(fitter->alloc, fitter->node_count, sizeof(FitNode));
	for (int i = 0; i < fitter->cpu_count; i++)
		cpus[i] =
			(FitCpu){.free = request.share_base, .node = fitter->cpus[i].node, .physical = fitter->cpus[i].physical};
	for (int i = 0; i < fitter->node_count; i++)
		idle.nodes[i] = (FitNode){.memory = search->nodes[i].capacity};
	return node_search_best(&idle) ? idle.best.merit.node_count : 0;
}

static CpuFit
fit_create(const Fitter *fitter)
{
	return (CpuFit){.pieces = allocate(fitter->alloc, fitter->cpu_count, sizeof(int64_t)),
					.memory = allocate(fitter->alloc, fitter->node_count, sizeof(Amount))};
}

CpuStatus
node_search_begin(NodeSearch *search)
{
	const Fitter *fitter = &search->fitter;
	bool tries_sets = search->policy == NUMA_BEST_EFFORT || search->policy == NUMA_RESTRICTED;

	if (fitter->cpu_count > MAX_HOST_CPUS)
		return CPU_TOO_MANY_CPUS;
	if (tries_sets && fitter->node_count > MAX_POLICY_NODES)
		return CPU_TOO_MANY_NODES;
	search->allowed = allocate(fitter->alloc, fitter->node_count, sizeof(bool));
	search->trial = fit_create(fitter);
	search->best = fit_create(fitter);
	search->most_nodes = tries_sets ? fitter->node_count : 1;
	if (search->policy == NUMA_RESTRICTED)
		search->most_nodes = nodes_when_idle(search);
	return CPU_OK;
}
