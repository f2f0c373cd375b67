/*
 * exact_fit.c
 *	  The best CPUs for one workload among those of given NUMA nodes.
 */
#include <stdlib.h>

#include "algo/cpu/exact_fit.h"
#include "algo/value/sort.h"

#define UNREACHABLE (-1)

/* One kept CPU is worth more than any number of CPUs near the GPUs. */
#define KEPT_VALUE (MAX_HOST_CPUS + 1)

/* What is taken whole: a logical CPU or, under full-pcpus-only, a physical core. */
typedef struct Unit
{
	int first;
	int size;
	int64_t value;
	int64_t origin;
	int64_t free;
} Unit;

static int
unit_of(const Fitter *fitter, int cpu)
{
	return fitter->full_pcpus ? fitter->cpus[cpu].physical : cpu;
}

/* By size, and the best of each size first.  Of oversold CPUs, the least used are best. */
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
	for (int i = 0; i < fitter->cpu_count; i++)
		fitter->units[i] = (Unit){.first = i, .free = INT64_MAX};
	for (int i = 0; i < fitter->cpu_count; i++)
	{
		const FitCpu *cpu = &fitter->cpus[i];
		Unit *unit = &fitter->units[unit_of(fitter, i)];

		unit->size++;
		unit->value += (cpu->origin > 0) * KEPT_VALUE + cpu->near;
		unit->origin = (int64_t) amount_max(unit->origin, cpu->origin);
		unit->free = (int64_t) amount_min(unit->free, cpu->free);
	}
	qsort(fitter->units, fitter->cpu_count, sizeof(Unit), compare_units);
	fitter->unit_count = fitter->cpu_count;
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
	const Allocator *alloc = fitter->alloc;
	size_t totals = fitter->cpu_count + 1;

	if (fitter->units == NULL)
	{
		fitter->units = allocate(alloc, totals, sizeof(Unit));
		fitter->fragments = allocate(alloc, fitter->node_count, sizeof(int));
		fitter->usable = allocate(alloc, totals, sizeof(bool));
		fitter->values = allocate(alloc, totals, sizeof(int64_t));
	}
	list_units(fitter);
	if (fitter->taken == NULL)
	{
		size_t sizes = 0;

		for (int start = 0; start < fitter->unit_count; start = end_of_size(fitter, start))
			sizes++;
		fitter->taken = allocate(alloc, sizes * totals, sizeof(int));
	}
	memset(fitter->fragments, 0, fitter->node_count * sizeof(int));
	for (int i = 0; i < fitter->cpu_count; i++)
		fitter->fragments[fitter->cpus[i].node] += fitter->cpus[i].free % fitter->request->share_base != 0;
}

static bool
can_give_fragment(const Fitter *fitter, const FitCpu *cpu)
{
	const CpuRequest *request = fitter->request;

	return cpu->free >= request->pieces % request->share_base &&
		   (request->max_fragment_cores == NO_FRAGMENT_LIMIT || cpu->free % request->share_base != 0 ||
			fitter->fragments[cpu->node] < request->max_fragment_cores);
}

/* Between CPUs that let as many be kept: give up least, stay, be near the GPUs, and break up no full CPU. */
static bool
is_better_fragment(const CpuRequest *request, const FitCpu *cpu, const FitCpu *best)
{
	int64_t base = request->share_base;
	Amount loss = amount_max(cpu->origin - request->pieces % base, 0);
	Amount best_loss = amount_max(best->origin - request->pieces % base, 0);

	if (loss != best_loss)
		return loss < best_loss;
	if (cpu->origin != best->origin)
		return cpu->origin > best->origin;
	if (cpu->near != best->near)
		return cpu->near;
	if ((cpu->free % base == 0) != (best->free % base == 0))
		return cpu->free % base != 0;
	return cpu->free < best->free;
}

/* The CPU for the remainder that leaves enough whole ones and lets the most be kept, or -1. */
static int
choose_fragment(const Fitter *fitter, const bool *allowed, int width)
{
	int usable = 0;
	int usable_kept = 0;
	int best = -1;
	int most_kept = -1;

	for (int i = 0; i < fitter->cpu_count; i++)
	{
		usable += fitter->usable[i];
		usable_kept += fitter->usable[i] && fitter->cpus[i].origin > 0;
	}
	for (int i = 0; i < fitter->cpu_count; i++)
	{
		const FitCpu *cpu = &fitter->cpus[i];
		bool stays = cpu->origin > 0;
		int kept = stays + (int) amount_min(width, usable_kept - (stays && fitter->usable[i]));

		if (!allowed[cpu->node] || !can_give_fragment(fitter, cpu) || usable - fitter->usable[i] < width)
			continue;
		if (kept > most_kept || (kept == most_kept && is_better_fragment(fitter->request, cpu, &fitter->cpus[best])))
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
		fitter->alloc->check_cancel();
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
fit_cpus(const Fitter *fitter, const bool *allowed, int64_t *pieces)
{
	int64_t base = fitter->request->share_base;
	int64_t width = fitter->request->pieces / base;
	int64_t remainder = fitter->request->pieces % base;
	int fragment = -1;

	if (width > fitter->cpu_count || (remainder > 0 && fitter->full_pcpus))
		return false;
	memset(fitter->usable, true, fitter->cpu_count * sizeof(bool));
	for (int i = 0; i < fitter->cpu_count; i++)
		if (!allowed[fitter->cpus[i].node] || fitter->cpus[i].free < base)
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
	for (int i = 0; i < fitter->cpu_count; i++)
		pieces[i] = i == fragment ? remainder : fitter->usable[unit_of(fitter, i)] * base;
	return true;
}
