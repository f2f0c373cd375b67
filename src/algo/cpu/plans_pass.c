/*
 * plans_pass.c
 *	  One pass of the CPU planner: the plans within one set of CPUs.
 *
 * A CPU is full if it has a multiple of the share base free, and otherwise a
 * fragment.  Full CPUs are dealt into groups, fragments are cut into slots,
 * and the n-th plan is the n-th group with the n-th slot.  Converting the first
 * full CPUs into fragments trades groups for slots.
 */
#include <stdlib.h>

#include "algo/cpu/plans.h"
#include "algo/cpu/plans_groups.h"
#include "algo/value/sort.h"

typedef struct Listed
{
	int cpu;
	bool full;
	bool kept;	  /* the origin uses it in the same role, so it goes first */
	int64_t rank; /* its pieces in the origin if kept, otherwise those that are free */
} Listed;

/* The fragments stand before the full CPUs, so a conversion only moves the border. */
typedef struct Lists
{
	const Pass *pass;
	Listed *cpus;
	int count;
	int fragment_count;
	FullList full;
	FullCpu *scratch;
	int64_t *slots; /* how many there are after 0, 1, 2... conversions */
} Lists;

static int
compare_listed(const void *left, const void *right)
{
	const Listed *a = left;
	const Listed *b = right;

	if (a->full != b->full)
		return a->full - b->full;
	if (a->kept != b->kept)
		return b->kept - a->kept;
	if (a->rank != b->rank)
		return COMPARE(a->rank, b->rank);
	return a->cpu - b->cpu;
}

static int64_t
free_at(const Lists *lists, int position)
{
	return lists->pass->cpus[lists->cpus[position].cpu].free;
}

static Lists
list_cpus(const Pass *pass)
{
	Lists lists = {.pass = pass, .cpus = allocate(pass->alloc, pass->member_count, sizeof(Listed))};
	int64_t base = pass->request->share_base;

	for (int i = 0; i < pass->member_count; i++)
	{
		const HostCpu *cpu = &pass->cpus[pass->members[i]];
		bool full = cpu->free % base == 0;
		bool kept = cpu->origin > 0 && (cpu->origin % base == 0) == full;

		if (cpu->free <= 0)
			continue;
		lists.cpus[lists.count++] = (Listed){pass->members[i], full, kept, kept ? cpu->origin : cpu->free};
		lists.fragment_count += !full;
	}
	qsort(lists.cpus, lists.count, sizeof(Listed), compare_listed);
	return lists;
}

static void
count_shares(Lists *lists, int width)
{
	int count = lists->count - lists->fragment_count;
	FullCpu *cpus = allocate(lists->pass->alloc, count, sizeof(FullCpu));

	for (int i = 0, position = lists->fragment_count; i < count; i++, position++)
	{
		cpus[i].cpu = lists->cpus[position].cpu;
		cpus[i].shares = (int) (free_at(lists, position) / lists->pass->request->share_base);
	}
	lists->full = (FullList){cpus, count, width};
	lists->scratch = allocate(lists->pass->alloc, count, sizeof(FullCpu));
}

static void
count_slots(Lists *lists, int64_t remainder)
{
	int64_t *before = allocate_zeroed(lists->pass->alloc, lists->count + 1, sizeof(int64_t));

	for (int position = 0; position < lists->count; position++)
		before[position + 1] = before[position] + free_at(lists, position) / remainder;
	lists->slots = before + lists->fragment_count;
}

/* How many full CPUs may become fragments. */
static int
conversion_allowance(const Lists *lists, int width)
{
	int limit = lists->pass->request->max_fragment_cores;
	int fragments = lists->count - width;

	if (limit != NO_FRAGMENT_LIMIT && limit < fragments)
		fragments = limit;
	return fragments > lists->fragment_count ? fragments - lists->fragment_count : 0;
}

static FullList
full_after(const Lists *lists, int converted)
{
	return (FullList){lists->full.cpus + converted, lists->full.count - converted, lists->full.width};
}

static int
group_count(const Lists *lists, int converted)
{
	lists->pass->alloc->check_cancel();
	if (lists->pass->request->has_origin)
		return groups_in_rounds(full_after(lists, converted), lists->scratch, NULL);
	return groups_most(full_after(lists, converted));
}

static int64_t
yield_after(const Lists *lists, int converted)
{
	return (int64_t) amount_min(group_count(lists, converted), lists->slots[converted]);
}

/* The fewest conversions that leave no more possible groups than slots, or else all that are allowed. */
static int
balance_point(const Lists *lists, int allowance)
{
	int low = 0;
	int high = allowance;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (groups_possible(full_after(lists, middle), lists->slots[middle] + 1))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/*
 * The fewest conversions that give the most plans.
 *
 * Each conversion adds slots and adds no possible group, so the best is at the
 * balance point or just before it.  The exception is oversold CPUs dealt in
 * rounds, which can strand more shares or fewer from one count to the next.
 * Hence we look to either side for as long as the bounds leave any hope.
 */
static int
best_conversion(const Lists *lists, int allowance)
{
	int balance = balance_point(lists, allowance);
	int best = balance;
	int64_t most = yield_after(lists, balance);

	for (int more = balance + 1; more <= allowance && groups_possible(full_after(lists, more), most + 1); more++)
	{
		int64_t yield = yield_after(lists, more);

		if (yield > most)
		{
			best = more;
			most = yield;
		}
	}
	for (int fewer = balance - 1; fewer >= 0 && lists->slots[fewer] >= most; fewer--)
	{
		int64_t yield = yield_after(lists, fewer);

		if (yield >= most)
		{
			best = fewer;
			most = yield;
		}
	}
	return best;
}

static void
assign_groups(const Lists *lists, int converted, CpuPlan *items, int count)
{
	const Allocator *alloc = lists->pass->alloc;
	FullList full = full_after(lists, converted);
	int *members;

	if (lists->pass->request->has_origin)
	{
		members = allocate(alloc, groups_most(full), full.width * sizeof(int));
		groups_in_rounds(full, lists->scratch, members);
	}
	else
		members = groups_by_shares(alloc, full);
	for (int i = 0; i < count; i++)
		items[i].whole = &members[i * full.width];
}

static void
assign_slots(const Lists *lists, int64_t remainder, CpuPlan *items, int count)
{
	for (int position = 0, next = 0; next < count; position++)
		for (int64_t slots = free_at(lists, position) / remainder; slots > 0 && next < count; slots--)
			items[next++].fragment = lists->cpus[position].cpu;
}

/* Returns the first of the new plans, which have no CPUs yet. */
static CpuPlan *
append_plans(const Pass *pass, CpuPlans *plans, int count)
{
	CpuPlan *added;

	plans->items = pass->alloc->resize(plans->items, (plans->count + count) * sizeof(CpuPlan));
	added = &plans->items[plans->count];
	plans->count += count;
	for (int i = 0; i < count; i++)
		added[i] = (CpuPlan){.node = pass->node};
	return added;
}

/* Returns how many plans the CPUs have room for, and with how many conversions. */
static int64_t
count_plans(Lists *lists, int width, int64_t remainder, int *converted)
{
	int allowance = conversion_allowance(lists, width);

	if (width > 0)
		count_shares(lists, width);
	if (remainder == 0)
	{
		*converted = 0;
		return group_count(lists, 0);
	}
	count_slots(lists, remainder);
	if (width == 0)
	{
		*converted = allowance;
		return lists->slots[allowance];
	}
	*converted = best_conversion(lists, allowance);
	return yield_after(lists, *converted);
}

CpuStatus
plan_pass(const Pass *pass, CpuPlans *plans)
{
	Lists lists = list_cpus(pass);
	int width = (int) plans->whole_count;
	int converted;
	int count = (int) amount_min(count_plans(&lists, width, plans->remainder, &converted), pass->wanted);
	CpuPlan *added;

	if (count == 0)
		return CPU_OK;
	if (count > MAX_PLANS - plans->count)
		return CPU_TOO_MANY_PLANS;
	added = append_plans(pass, plans, count);
	if (width > 0)
		assign_groups(&lists, converted, added, count);
	if (plans->remainder > 0)
		assign_slots(&lists, plans->remainder, added, count);
	return CPU_OK;
}
