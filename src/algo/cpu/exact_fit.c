/*
 * exact_fit.c
 *	  The best cores for one workload among those of given NUMA nodes.
 */
#include <stdlib.h>

#include "algo/cpu/exact_fit.h"

#define UNREACHABLE (-1)

/* One kept core is worth more than any number of cores near the cards. */
#define KEPT_VALUE (MAX_HOST_CORES + 1)

/* What is taken whole: a logical CPU or, under full-pcpus-only, a physical core. */
typedef struct Unit
{
	int first;
	int size;
	int64_t value;
	int64_t origin;
	int64_t free;
} Unit;

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int
unit_of(const Fitter *fitter, int core)
{
	return fitter->full_pcpus ? fitter->cores[core].physical : core;
}

/* By size, and the best of each size first.  Of oversold cores, the least used are best. */
static int
compare_units(const void *a, const void *b)
{
	const Unit *one = a;
	const Unit *other = b;

	if (one->size != other->size)
		return COMPARE(other->size, one->size);
	if (one->value != other->value)
		return COMPARE(other->value, one->value);
	if (one->origin != other->origin)
		return COMPARE(other->origin, one->origin);
	return one->free != other->free ? COMPARE(other->free, one->free) : COMPARE(one->first, other->first);
}

static void
list_units(Fitter *fitter)
{
	for (int i = 0; i < fitter->core_count; i++)
		fitter->units[i] = (Unit){.first = i, .free = INT64_MAX};
	for (int i = 0; i < fitter->core_count; i++)
	{
		const FitCore *core = &fitter->cores[i];
		Unit *unit = &fitter->units[unit_of(fitter, i)];

		unit->size++;
		unit->value += (core->origin > 0) * KEPT_VALUE + core->near;
		unit->origin = (int64_t) amount_max(unit->origin, core->origin);
		unit->free = (int64_t) amount_min(unit->free, core->free);
	}
	qsort(fitter->units, fitter->core_count, sizeof(Unit), compare_units);
	fitter->unit_count = fitter->core_count;
	while (fitter->unit_count > 0 && fitter->units[fitter->unit_count - 1].size == 0)
		fitter->unit_count--;
}

/* Where the units of the next size start. */
static int
end_of_size(const Fitter *fitter, int start)
{
	int end = start;

	while (end < fitter->unit_count && fitter->units[end].size == fitter->units[start].size)
		end++;
	return end;
}

void
fitter_prepare(Fitter *fitter)
{
	const Env *env = fitter->env;
	size_t totals = fitter->core_count + 1;

	if (fitter->units == NULL)
	{
		fitter->units = env_alloc(env, totals, sizeof(Unit));
		fitter->fragments = env_alloc(env, fitter->node_count, sizeof(int));
		fitter->usable = env_alloc(env, totals, sizeof(bool));
		fitter->values = env_alloc(env, totals, sizeof(int64_t));
	}
	list_units(fitter);
	if (fitter->taken == NULL)
	{
		size_t sizes = 0;

		for (int start = 0; start < fitter->unit_count; start = end_of_size(fitter, start))
			sizes++;
		fitter->taken = env_alloc(env, sizes * totals, sizeof(int));
	}
	memset(fitter->fragments, 0, fitter->node_count * sizeof(int));
	for (int i = 0; i < fitter->core_count; i++)
		fitter->fragments[fitter->cores[i].node] += fitter->cores[i].free % fitter->request->share_base != 0;
}

static bool
can_give_fragment(const Fitter *fitter, const FitCore *core)
{
	const CpuRequest *request = fitter->request;

	return core->free >= request->pieces % request->share_base &&
		   (request->max_fragment_cores == NO_FRAGMENT_LIMIT || core->free % request->share_base != 0 ||
			fitter->fragments[core->node] < request->max_fragment_cores);
}

/* Between cores that let as many be kept: give up least, stay, be near the cards, and break up no full core. */
static bool
is_better_fragment(const CpuRequest *request, const FitCore *core, const FitCore *best)
{
	int64_t base = request->share_base;
	Amount loss = amount_max(core->origin - request->pieces % base, 0);
	Amount best_loss = amount_max(best->origin - request->pieces % base, 0);

	if (loss != best_loss)
		return loss < best_loss;
	if (core->origin != best->origin)
		return core->origin > best->origin;
	if (core->near != best->near)
		return core->near;
	if ((core->free % base == 0) != (best->free % base == 0))
		return core->free % base != 0;
	return core->free < best->free;
}

/* The core for the remainder that leaves enough whole ones and lets the most be kept, or -1. */
static int
choose_fragment(const Fitter *fitter, const bool *allowed, int width)
{
	int usable = 0;
	int usable_kept = 0;
	int best = -1;
	int most_kept = -1;

	for (int i = 0; i < fitter->core_count; i++)
	{
		usable += fitter->usable[i];
		usable_kept += fitter->usable[i] && fitter->cores[i].origin > 0;
	}
	for (int i = 0; i < fitter->core_count; i++)
	{
		const FitCore *core = &fitter->cores[i];
		bool stays = core->origin > 0;
		int kept = stays + (int) amount_min(width, usable_kept - (stays && fitter->usable[i]));

		if (!allowed[core->node] || !can_give_fragment(fitter, core) || usable - fitter->usable[i] < width)
			continue;
		if (kept > most_kept || (kept == most_kept && is_better_fragment(fitter->request, core, &fitter->cores[best])))
		{
			best = i;
			most_kept = kept;
		}
	}
	return best;
}

/* One step of a knapsack: improves each total with the best so many usable units of one size. */
static void
add_size(const Fitter *fitter, int start, int end, int width, int *taken)
{
	int size = fitter->units[start].size;

	memset(taken, 0, (width + 1) * sizeof(int));
	for (int from = width; from >= 0; from--)
	{
		int64_t value = fitter->values[from];
		int total = from;

		if (value == UNREACHABLE)
			continue;
		fitter->env->check_cancel();
		for (int i = start; i < end && total + size <= width; i++)
		{
			if (!fitter->usable[fitter->units[i].first])
				continue;
			total += size;
			value += fitter->units[i].value;
			if (value > fitter->values[total])
			{
				fitter->values[total] = value;
				taken[total] = (total - from) / size;
			}
		}
	}
}

/*
 * Leaves usable only the best units with exactly "width" threads in all, among
 * those from "start" on and the larger ones that the callers have added.
 * Returns the threads that are left to those, or UNREACHABLE.  Physical cores
 * can differ in size, so taking the best until there are enough would not do.
 */
static int
choose_units(const Fitter *fitter, int start, int width, int *taken)
{
	int end = end_of_size(fitter, start);
	int left;
	int wanted;

	if (start == fitter->unit_count)
		return fitter->values[width] == UNREACHABLE ? UNREACHABLE : width;
	add_size(fitter, start, end, width, taken);
	left = choose_units(fitter, end, width, taken + width + 1);
	if (left == UNREACHABLE)
		return UNREACHABLE;
	wanted = taken[left];
	for (int i = start; i < end; i++)
		if (fitter->usable[fitter->units[i].first] && wanted-- <= 0)
			fitter->usable[fitter->units[i].first] = false;
	return left - taken[left] * fitter->units[start].size;
}

bool
fit_cores(const Fitter *fitter, const bool *allowed, int64_t *pieces)
{
	int64_t base = fitter->request->share_base;
	int64_t width = fitter->request->pieces / base;
	int64_t remainder = fitter->request->pieces % base;
	int fragment = -1;

	if (width > fitter->core_count || (remainder > 0 && fitter->full_pcpus))
		return false;
	memset(fitter->usable, true, fitter->core_count * sizeof(bool));
	for (int i = 0; i < fitter->core_count; i++)
		if (!allowed[fitter->cores[i].node] || fitter->cores[i].free < base)
			fitter->usable[unit_of(fitter, i)] = false;
	if (remainder > 0)
	{
		fragment = choose_fragment(fitter, allowed, (int) width);
		if (fragment < 0)
			return false;
		fitter->usable[fragment] = false;
	}
	for (int total = 0; total <= width; total++)
		fitter->values[total] = total == 0 ? 0 : UNREACHABLE;
	if (choose_units(fitter, 0, (int) width, fitter->taken) == UNREACHABLE)
		return false;
	for (int i = 0; i < fitter->core_count; i++)
		pieces[i] = i == fragment ? remainder : fitter->usable[unit_of(fitter, i)] * base;
	return true;
}
