/*
 * pack.c
 *	  Fitting several bookings on one instance, if there is any way.
 *
 * Each first gets what it would get alone, in turn.  If that fails, a depth-first search takes the largest first.  It
 * steers the usual choosers by showing them only the devices that it wants, so they still apply every policy.  Devices
 * of one kind, with as much free, are interchangeable, and so are the states that differ only in them.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "placement/cpu_pick.h"
#include "placement/pack.h"

/* So that one hard instance leaves steps for the others. */
#define MAX_STEPS_PER_INSTANCE 10000

typedef struct Packing
{
	Parts parts;
	const int *order;
	KeyTimeline *kt;
	Span span;
	Assignment *assigned;
	CpuPolicy policy;
	Effort effort;
	HTAB *dead_ends;
	bool may_mix_models;
	bool has_mixed_models;
} Packing;

/* A device that has room for what a part would take of it. */
typedef struct Slot
{
	uint64 kind;
	int position;
	int dimensions[2]; /* the second may be NO_DIMENSION */
	Amount shown[2];   /* of each, if it is chosen */
	Amount free;
} Slot;

/* A part takes some GPUs, a share of one CPU, and some whole CPUs. */
typedef enum Stage
{
	STAGE_GPUS,
	STAGE_SHARED_CPU,
	STAGE_WHOLE_CPUS,
	STAGES
} Stage;

/* The placing of one part. */
typedef struct Turn
{
	Packing *packing;
	int depth;
	const FitCheck *part;
	const Headroom *room;  /* as the earlier parts have left it */
	const Headroom *among; /* the same, or one node's part of it */
	Headroom shown;
} Turn;

typedef struct Slots
{
	Slot *items;
	int count;
	int wanted;
} Slots;

static bool place_from(Packing *packing, int depth, const Headroom *room);
static bool choose_stage(Turn *turn, Stage stage);

bool
effort_spend(Effort *effort, int steps)
{
	CHECK_FOR_INTERRUPTS();
	if (effort->steps_left < steps || stack_is_too_deep())
	{
		effort->gave_up = true;
		return false;
	}
	effort->steps_left -= steps;
	return true;
}

static Slots
gpu_slots(const Turn *turn)
{
	const FitCheck *part = turn->part;
	Gpus *gpus = &devices_of(turn->packing->kt)->gpus;
	Slots slots = {palloc(gpus->count * sizeof(Slot)), 0, gpus->count > 0 ? part->demand.gpus.count : 0};

	gpus_measure(gpus, turn->among);
	for (const Gpu *gpu = gpus->items; slots.wanted > 0 && gpu < gpus->items + gpus->count; gpu++)
		if (gpu_fits(gpu, &part->demand.gpus))
			slots.items[slots.count++] = (Slot){gpu_kind(part, turn->packing->policy, gpu, turn->among),
												(int) (gpu - gpus->items),
												{gpu->share_dimension, gpu->memory_dimension},
												{gpu->free_share, gpu->free_memory},
												.free = gpu->free_share};
	return slots;
}

/* Whole physical cores are all alike, so that choice is left to the chooser. */
static Amount
cpu_to_steer(const Turn *turn)
{
	const BookingSpec *spec = &turn->part->spec;

	return spec->pin_cpus && !turn->packing->policy.full_pcpus ? resources_amount(spec->demand, "cpu") : 0;
}

static Slots
cpu_slots(const Turn *turn, Amount size, Amount wanted)
{
	const CpuDevices *cpus = &devices_of(turn->packing->kt)->cpus;
	Slots slots = {palloc(cpus->count * sizeof(Slot)), 0, (int) amount_min(wanted, cpus->count + 1)};

	for (const CpuDevice *cpu = cpus->items; wanted > 0 && cpu < cpus->items + cpus->count; cpu++)
		if (headroom_free(turn->among, cpu->dimension) >= size && headroom_free(&turn->shown, cpu->dimension) == 0)
			slots.items[slots.count++] = (Slot){cpu_kind(turn->packing->policy, cpu, turn->among),
												(int) (cpu - cpus->items),
												{cpu->dimension, NO_DIMENSION},
												{size},
												.free = headroom_free(turn->among, cpu->dimension)};
	return slots;
}

/* The fullest first, with those of one kind together. */
static int
compare_slots(const void *a, const void *b)
{
	const Slot *one = a;
	const Slot *other = b;

	if (one->free != other->free)
		return COMPARE(one->free, other->free);
	return one->kind != other->kind ? COMPARE(one->kind, other->kind) : COMPARE(one->position, other->position);
}

static void
show(Turn *turn, const Slot *slot, bool is_shown)
{
	for (size_t i = 0; i < lengthof(slot->dimensions); i++)
		if (slot->dimensions[i] != NO_DIMENSION)
			turn->shown.extremes[slot->dimensions[i]].free = is_shown ? slot->shown[i] : 0;
}

/* Places the part on what is shown, and then the rest.  What a failure has allocated is freed. */
static bool
try_shown(const Turn *turn)
{
	Packing *packing = turn->packing;
	Assignment *assignment = &packing->assigned[packing->order[turn->depth]];
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "resched packing", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	bool fits = fit_place_in(turn->part, packing->kt, packing->span, &turn->shown, assignment);

	packing->has_mixed_models |= fits && assignment->rank.mixes_models;
	if ((fits = fits && (packing->may_mix_models || !assignment->rank.mixes_models)))
	{
		Headroom left = headroom_copy(turn->room);

		fit_take(turn->part, assignment, &left);
		fits = place_from(packing, turn->depth + 1, &left);
	}
	MemoryContextSwitchTo(caller);
	if (!fits)
		MemoryContextDelete(scratch);
	return fits;
}

/* Tries each way to choose so many more slots, from "first" on. */
static bool
choose_slots(Turn *turn, Stage stage, const Slots *slots, int first, int more)
{
	if (more == 0)
		return choose_stage(turn, stage + 1);
	for (int i = first; i + more <= slots->count && effort_spend(&turn->packing->effort, 0); i++)
	{
		if (i > first && slots->items[i].kind == slots->items[i - 1].kind)
			continue;
		show(turn, &slots->items[i], true);
		if (choose_slots(turn, stage, slots, i + 1, more - 1))
			return true;
		show(turn, &slots->items[i], false);
		if (turn->packing->effort.gave_up)
			break;
	}
	return false;
}

static bool
choose_stage(Turn *turn, Stage stage)
{
	Amount cpu = cpu_to_steer(turn);
	Slots slots;
	bool fits;

	if (stage == STAGES)
		return effort_spend(&turn->packing->effort, 1) && try_shown(turn);
	slots = stage == STAGE_GPUS			? gpu_slots(turn)
			: stage == STAGE_SHARED_CPU ? cpu_slots(turn, cpu % AMOUNT_ONE, cpu % AMOUNT_ONE > 0)
										: cpu_slots(turn, AMOUNT_ONE, cpu / AMOUNT_ONE);
	qsort(slots.items, slots.count, sizeof(Slot), compare_slots);
	for (int i = 0; i < slots.count; i++)
		show(turn, &slots.items[i], false);
	fits = choose_slots(turn, stage, &slots, 0, slots.wanted);
	pfree(slots.items);
	return fits;
}

static bool
place_among(Turn *turn, Headroom among)
{
	const CpuDevices *cpus = &devices_of(turn->packing->kt)->cpus;

	turn->among = &among;
	turn->shown = headroom_copy(&among);
	for (int i = 0; cpu_to_steer(turn) > 0 && i < cpus->count; i++)
		turn->shown.extremes[cpus->items[i].dimension].free = 0;
	return choose_stage(turn, STAGE_GPUS);
}

static bool
place_part(Turn *turn)
{
	const Packing *packing = turn->packing;
	List *nodes =
		turn->part->spec.pin_cpus && packing->policy.numa >= NUMA_RESTRICTED ? numa_nodes_of(packing->kt) : NIL;

	for (int i = 0; i < list_length(nodes); i++)
		if (place_among(turn, headroom_on_nodes(packing->kt, turn->room, list_make1_int(list_nth_int(nodes, i)))))
			return true;
	return (nodes == NIL || packing->policy.numa != NUMA_SINGLE_NODE) && place_among(turn, *turn->room);
}

/* Does each run of equal parts have room, taken by itself? */
static bool
rest_might_fit(const Packing *packing, int depth, const Headroom *room)
{
	const FitCheck **parts = packing->parts.items;

	for (int end; depth < packing->parts.count; depth = end)
	{
		const FitCheck *part = parts[packing->order[depth]];

		end = depth + 1;
		while (end < packing->parts.count && parts_are_equal(part, parts[packing->order[end]]))
			end++;
		if (fit_bound(part, packing->kt, room, end - depth) < end - depth)
			return false;
	}
	return true;
}

static bool
place_from(Packing *packing, int depth, const Headroom *room)
{
	Turn turn = {.packing = packing, .depth = depth, .room = room};
	uint64 state;
	bool was_tried;

	if (depth == packing->parts.count)
		return true;
	turn.part = packing->parts.items[packing->order[depth]];
	state = hash_combine64(instance_kind(turn.part, packing->kt, room), 2 * depth + packing->may_mix_models);
	hash_search(packing->dead_ends, &state, HASH_ENTER, &was_tried);
	return !was_tried && rest_might_fit(packing, depth, room) && place_part(&turn);
}

static bool
search(Parts parts, KeyTimeline *kt, Span span, const Headroom *room, Assignment *assigned)
{
	Effort *effort = parts.items[0]->effort;
	int steps = Min(effort->steps_left, MAX_STEPS_PER_INSTANCE);
	HASHCTL states = {.keysize = sizeof(uint64), .entrysize = sizeof(uint64), .hcxt = CurrentMemoryContext};
	Packing packing = {parts,
					   parts_by_size(parts),
					   kt,
					   span,
					   assigned,
					   cpu_policy_parse(parts.items[0]->spec.policy),
					   .effort = {steps, false},
					   .dead_ends =
						   hash_create("resched dead ends", 16, &states, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};
	bool fits = place_from(&packing, 0, room);

	packing.may_mix_models = true;
	fits = fits || (packing.has_mixed_models && place_from(&packing, 0, room));
	hash_destroy(packing.dead_ends);
	effort->steps_left -= steps - packing.effort.steps_left;
	effort->gave_up |= !fits && packing.effort.gave_up;
	return fits;
}

/* No search can help a part that does not fit alone, or parts that add up to more than is free. */
static bool
is_worth_a_search(Parts parts, KeyTimeline *kt, Span span, const Headroom *room)
{
	Headroom left = headroom_copy(room);
	Assignment alone;

	for (int i = 0; i < parts.count; i++)
	{
		const FitCheck *part = parts.items[i];

		if (demand_shortfall(&part->demand, &left) != NO_DIMENSION ||
			((i == 0 || !parts_are_equal(part, parts.items[i - 1])) && !fit_place_in(part, kt, span, room, &alone)))
			return false;
		fit_take(part, &(Assignment){.demand = part->spec.demand}, &left);
	}
	return true;
}

bool
pack(Parts parts, KeyTimeline *kt, Span span, const Headroom *room, Assignment *assigned)
{
	Headroom left = headroom_copy(room);
	int placed = 0;

	for (; placed < parts.count && fit_place_in(parts.items[placed], kt, span, &left, &assigned[placed]); placed++)
	{
		CHECK_FOR_INTERRUPTS();
		fit_take(parts.items[placed], &assigned[placed], &left);
	}
	return placed == parts.count ||
		   (placed > 0 && is_worth_a_search(parts, kt, span, room) && search(parts, kt, span, room, assigned));
}
