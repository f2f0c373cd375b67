/*
 * test_cpu_plans.c
 *	  The CPU planner, by example and against one that tries every conversion count.
 */
#include <stdio.h>

#include "check.h"
#include "algo/cpu/plans.h"

#define CPUS 14
#define NODES 3
#define BASE 4
#define MOST_SHARES 9
#define ROOM (CPUS * MOST_SHARES * BASE)

typedef struct Case
{
	HostCpu cpus[CPUS];
	Amount node_memory[NODES];
	CpuHost host;
	CpuRequest request;
} Case;

/* The naive planner's lists, of CPUs or of sets of CPUs as bit masks. */
typedef struct List
{
	int items[ROOM];
	int count;
} List;

typedef struct NaivePlans
{
	List nodes;
	List groups;
	List slots;
} NaivePlans;

static void
append(List *list, int item)
{
	list->items[list->count++] = item;
}

/* Inserts in order of key, after any equals. */
static void
insert(List *list, List *keys, int item, int key)
{
	int at = list->count;

	for (; at > 0 && keys->items[at - 1] > key; at--)
	{
		list->items[at] = list->items[at - 1];
		keys->items[at] = keys->items[at - 1];
	}
	list->items[at] = item;
	keys->items[at] = key;
	keys->count = ++list->count;
}

static List
naive_list(const HostCpu *cpus, int count, int node, bool full)
{
	List list = {0};
	List keys = {0};

	for (int i = 0; i < count; i++)
	{
		bool moves = cpus[i].origin > 0 && (cpus[i].origin % BASE == 0) == full;

		if ((node == NO_NODE || cpus[i].node == node) && cpus[i].free > 0 && (cpus[i].free % BASE == 0) == full)
			insert(&list, &keys, i, moves ? cpus[i].origin - ROOM : cpus[i].free);
	}
	return list;
}

static List
naive_groups_by_shares(const List *full, int64_t *left, int width)
{
	List groups = {0};
	List sums = {0};

	for (;;)
	{
		int group = 0;
		int sum = 0;

		for (int member = 0; member < width; member++)
		{
			int best = -1;

			for (int i = 0; i < full->count; i++)
				if (left[i] > 0 && !(group >> full->items[i] & 1) &&
					(best < 0 || left[i] * CPUS + full->items[i] > left[best] * CPUS + full->items[best]))
					best = i;
			if (best < 0)
				return groups;
			group |= 1 << full->items[best];
			sum += best;
			left[best] -= BASE;
		}
		insert(&groups, &sums, group, sum);
	}
}

static List
naive_groups_in_rounds(const List *full, int64_t *left, int width)
{
	List groups = {0};

	for (;;)
	{
		List alive = {0};

		for (int i = 0; i < full->count; i++)
			if (left[i] > 0)
				append(&alive, i);
		if (alive.count < width)
			return groups;
		for (int first = 0; first + width <= alive.count; first += width)
		{
			int group = 0;

			for (int i = first; i < first + width; i++)
			{
				group |= 1 << full->items[alive.items[i]];
				left[alive.items[i]] -= BASE;
			}
			append(&groups, group);
		}
	}
}

/* The plans of one pass after so many conversions; returns their number. */
static int
naive_try(const Case *c, List full, List fragments, int converted, NaivePlans *plans)
{
	int width = c->request.pieces / BASE;
	int remainder = c->request.pieces % BASE;
	List rest = {0};
	int64_t left[CPUS];

	*plans = (NaivePlans){0};
	for (int i = 0; i < full.count; i++)
		append(i < converted ? &fragments : &rest, full.items[i]);
	for (int i = 0; i < rest.count; i++)
		left[i] = c->cpus[rest.items[i]].free;
	if (width > 0)
		plans->groups = (c->request.has_origin ? naive_groups_in_rounds : naive_groups_by_shares)(&rest, left, width);
	if (remainder == 0)
		return plans->groups.count;
	for (int i = 0; i < fragments.count; i++)
		for (int slot = 0; slot < c->cpus[fragments.items[i]].free / remainder; slot++)
			append(&plans->slots, 1 << fragments.items[i]);
	return width == 0 ? plans->slots.count : amount_min(plans->groups.count, plans->slots.count);
}

static void
naive_take(Case *c, int node, int group, int slot, NaivePlans *all)
{
	append(&all->nodes, node);
	append(&all->groups, group);
	append(&all->slots, slot);
	for (int i = 0; i < c->host.cpu_count; i++)
		c->cpus[i].free -= (group >> i & 1) * BASE + (slot >> i & 1) * (c->request.pieces % BASE);
	c->host.memory -= c->request.memory;
	if (node != NO_NODE)
		c->node_memory[node] -= c->request.memory;
}

static void
naive_pass(Case *c, int node, NaivePlans *all)
{
	List full = naive_list(c->cpus, c->host.cpu_count, node, true);
	List fragments = naive_list(c->cpus, c->host.cpu_count, node, false);
	Amount budget = node == NO_NODE ? c->host.memory : amount_min(c->host.memory, c->node_memory[node]);
	int limit = full.count + fragments.count - c->request.pieces / BASE;
	NaivePlans best;
	NaivePlans tried;
	int most = naive_try(c, full, fragments, 0, &best);

	if (c->request.max_fragment_cores != NO_FRAGMENT_LIMIT)
		limit = amount_min(limit, c->request.max_fragment_cores);
	for (int converted = 1; converted <= limit - fragments.count && c->request.pieces % BASE > 0; converted++)
	{
		int yield = naive_try(c, full, fragments, converted, &tried);

		if (yield > most)
		{
			most = yield;
			best = tried;
		}
	}
	for (int i = 0; i < most && (c->request.memory == 0 || (i + 1) * c->request.memory <= budget); i++)
		naive_take(c, node, best.groups.items[i], best.slots.items[i], all);
}

/* Leaves in the case what the plans do not take. */
static NaivePlans
naive_plans(Case *c)
{
	NaivePlans all = {0};
	bool in_origin[NODES] = {0};

	for (int i = 0; i < c->host.cpu_count; i++)
		if (c->cpus[i].origin > 0 && c->cpus[i].node != NO_NODE)
			in_origin[c->cpus[i].node] = true;
	for (int node = 0; node < NODES; node++)
		if (in_origin[node])
			naive_pass(c, node, &all);
	for (int node = 0; node < NODES; node++)
		if (!in_origin[node])
			naive_pass(c, node, &all);
	naive_pass(c, NO_NODE, &all);
	return all;
}

static void
random_case(Case *c)
{
	int shares = random_below(3) == 0 ? 1 : random_between(2, MOST_SHARES);
	int nodes = random_below(2) ? 0 : random_between(1, NODES);
	bool has_origin = random_below(2);

	c->host = (CpuHost){c->cpus, random_between(0, CPUS), c->node_memory, NODES, random_between(-10, 200)};
	c->request = (CpuRequest){
		.pieces = random_between(1, 5 * BASE),
		.memory = random_below(3) ? 0 : random_between(1, 40),
		.has_origin = has_origin,
		.share_base = BASE,
		.max_fragment_cores = random_below(3) ? NO_FRAGMENT_LIMIT : random_below(6),
	};
	for (int i = 0; i < NODES; i++)
		c->node_memory[i] = random_between(-10, 100);
	for (int i = 0; i < CPUS; i++)
		c->cpus[i] = (HostCpu){
			.free = random_below(6) ? BASE * random_between(1, shares) : random_between(-1, BASE * shares),
			.origin = has_origin && random_below(4) == 0 ? random_between(1, 2 * BASE) : 0,
			.node = random_between(NO_NODE, nodes - 1),
		};
}

static bool
same_plan(const CpuPlans *plans, const NaivePlans *naive, int index)
{
	const CpuPlan *plan = &plans->items[index];
	int group = 0;

	for (int i = 0; i < plans->whole_count; i++)
		group |= 1 << plan->whole[i];
	return plan->node == naive->nodes.items[index] && group == naive->groups.items[index] &&
		   (plans->remainder > 0 ? 1 << plan->fragment : 0) == naive->slots.items[index];
}

/* A limit on the plans must give a prefix of the whole list. */
static void
plans_equal_the_naive_ones(void)
{
	for (int round = 0; round < 20000; round++)
	{
		Case c;
		CpuPlans plans;
		NaivePlans naive;
		bool same;

		random_case(&c);
		c.request.max_plans = random_below(4) ? ALL_PLANS : random_between(1, 4);
		same = plan_cpus(&test_allocator, &c.host, &c.request, &plans) == CPU_OK;
		naive = naive_plans(&c);
		same &=
			plans.count == amount_min(naive.nodes.count, c.request.max_plans == ALL_PLANS ? ROOM : c.request.max_plans);
		for (int i = 0; same && i < plans.count; i++)
			same = same_plan(&plans, &naive, i);
		if (!CHECK_MSG(same, "round %d", round))
			return;
		test_allocator_reset();
	}
}

/* Each plan as the digits of its whole CPUs, ascending, then its fragment after a plus. */
static const char *
plans_on(const int64_t *free, int count, CpuRequest request)
{
	char *text = allocate_zeroed(&test_allocator, ROOM, 1);
	char *end = text;
	HostCpu cpus[10];
	CpuPlans plans;

	for (int i = 0; i < count; i++)
		cpus[i] = (HostCpu){.free = free[i], .node = NO_NODE};
	CHECK_INT(plan_cpus(&test_allocator, &(CpuHost){.cpus = cpus, .cpu_count = count}, &request, &plans), CPU_OK);
	for (int i = 0; i < plans.count; i++)
	{
		if (i > 0)
			*end++ = ' ';
		for (int cpu = 0; cpu < count; cpu++)
			for (int member = 0; member < plans.whole_count; member++)
				if (plans.items[i].whole[member] == cpu)
					*end++ = '0' + cpu;
		if (plans.remainder > 0)
			end += sprintf(end, "+%d", plans.items[i].fragment);
	}
	return text;
}

#define PLANS(request, ...) \
	plans_on((int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), request)

static CpuRequest
asking(int64_t pieces, int max_fragment_cores)
{
	return (CpuRequest){.pieces = pieces, .share_base = 100, .max_fragment_cores = max_fragment_cores};
}

static void
examples(void)
{
	CHECK_STR(PLANS(asking(150, -1), 100, 100, 100), "1+0 2+0");
	CHECK_STR(PLANS(asking(200, -1), 100, 100, 100), "12");
	CHECK_STR(PLANS(asking(50, -1), 100, 70), "+1 +0 +0");
	CHECK_STR(PLANS(asking(50, 0), 100, 70), "+1");
	CHECK_STR(PLANS(asking(50, 1), 50, 50), "+0 +1");
	CHECK_STR(PLANS(asking(100, -1), 150, 0, -100), "");
	CHECK_STR(PLANS(asking(200, -1), 300), "");
	CHECK_STR(PLANS(asking(INT64_MAX, -1), 100, 100), "");
}

/* There are slots enough from the start, yet rounds give 6 groups with the first CPU and 7 without it. */
static void
converting_a_cpu_can_gain_a_group(void)
{
	HostCpu cpus[] = {{300, 100, NO_NODE},
					  {200, 100, NO_NODE},
					  {800, 100, NO_NODE},
					  {900, 100, NO_NODE},
					  {200, 0, NO_NODE},
					  {300, 0, NO_NODE},
					  {50, 0, NO_NODE}};
	CpuRequest request = asking(301, -1);
	CpuPlans plans;

	request.has_origin = true;
	CHECK_INT(plan_cpus(&test_allocator, &(CpuHost){.cpus = cpus, .cpu_count = 7}, &request, &plans), CPU_OK);
	CHECK_INT(plans.count, 7);
}

static CpuStatus
status_on(int cpu_count, int64_t free, CpuRequest request)
{
	HostCpu *cpus = allocate(&test_allocator, cpu_count, sizeof(HostCpu));
	CpuPlans plans;

	for (int i = 0; i < cpu_count; i++)
		cpus[i] = (HostCpu){.free = free, .node = NO_NODE};
	return plan_cpus(&test_allocator, &(CpuHost){.cpus = cpus, .cpu_count = cpu_count}, &request, &plans);
}

static void
limits_are_exact(void)
{
	CpuRequest first_only = asking(1, -1);

	first_only.max_plans = 1;
	CHECK_INT(status_on(MAX_HOST_CPUS, 100, asking(150, -1)), CPU_OK);
	CHECK_INT(status_on(MAX_HOST_CPUS + 1, 100, asking(150, -1)), CPU_TOO_MANY_CPUS);
	CHECK_INT(status_on(1, 100LL * MAX_HOST_SHARES, asking(200, -1)), CPU_OK);
	CHECK_INT(status_on(1, 100LL * (MAX_HOST_SHARES + 1), asking(200, -1)), CPU_TOO_MANY_SHARES);
	CHECK_INT(status_on(1000, INT64_MAX, asking(200, -1)), CPU_TOO_MANY_SHARES);
	CHECK_INT(status_on(1, MAX_PLANS, asking(1, -1)), CPU_OK);
	CHECK_INT(status_on(1, MAX_PLANS + 1, asking(1, -1)), CPU_TOO_MANY_PLANS);
	CHECK_INT(status_on(1, MAX_PLANS + 1, first_only), CPU_OK);
	CHECK_INT(status_on(1, 100, asking(0, -1)), CPU_BELOW_ONE_PIECE);
	CHECK_INT(status_on(1, 100, asking(1, -2)), CPU_BAD_FRAGMENT_LIMIT);
	CHECK_INT(status_on(1, 100, (CpuRequest){.pieces = 1}), CPU_BAD_SHARE_BASE);
}

int
main(void)
{
	RUN(examples);
	RUN(converting_a_cpu_can_gain_a_group);
	RUN(plans_equal_the_naive_ones);
	RUN(limits_are_exact);
	return check_done();
}
