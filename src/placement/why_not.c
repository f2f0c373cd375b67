/*
 * why_not.c
 *	  Why a unit does not fit a candidate.
 */
#include "postgres.h"

#include "placement/why_not.h"

/* A copy without its bookings, or without just its maintenance. */
static KeyTimeline
without_loads(const KeyTimeline *kt, bool only_blocks)
{
	KeyTimeline copy = *kt;

	copy.timeline.entries = palloc(kt->timeline.entry_count * sizeof(Entry));
	copy.timeline.entry_count = 0;
	for (int i = 0; i < kt->timeline.entry_count; i++)
	{
		const Entry *entry = &kt->timeline.entries[i];

		if (entry->role != ROLE_LOAD || (only_blocks && !entry->is_block))
			copy.timeline.entries[copy.timeline.entry_count++] = *entry;
	}
	return copy;
}

static bool
fits(const Candidates *candidates, KeyTimeline *kt, Span span, Assumption assume)
{
	Headroom room = headroom_during(&kt->timeline, span, assume);

	return candidates_place(candidates, kt, span, &room, palloc(candidates->part_count * sizeof(Assignment)));
}

bool
can_ever_fit(const Candidates *candidates, const Candidate *candidate)
{
	KeyTimeline empty = without_loads(candidate->kt, false);
	Sweep sweep = sweep_begin(&empty.timeline, (Span){candidate->span.start, INSTANT_MAX});

	while (sweep_next(&sweep))
		if (fits(candidates, &empty, sweep.span, ASSUME_BEST))
			return true;
	return false;
}

/* The candidates with nothing booked, for one instant. */
static Candidates *
idle_at(const Candidates *candidates, Instant instant)
{
	Candidates *idle = candidates_empty(candidates, candidates->count);

	idle->span = (Span){instant, instant_shift(instant, 1)};
	if (instant == INSTANT_MIN)
		idle->span.end = candidates->span.end;
	for (; idle->count < candidates->count; idle->count++)
	{
		Candidate *candidate = &idle->items[idle->count];
		KeyTimeline *kt = palloc(sizeof(KeyTimeline));

		*candidate = candidates->items[idle->count];
		*kt = without_loads(candidate->kt, false);
		*candidate = (Candidate){kt, candidate->cluster, candidate->set, idle->span, palloc0(sizeof(Headroom))};
	}
	return idle;
}

bool
group_can_ever_fit(const Candidates *candidates)
{
	for (Instant instant = candidates->span.start; instant != INSTANT_MAX;)
	{
		const Candidates *idle = idle_at(candidates, instant);

		if (count_units(idle, ASSUME_BEST) == candidates->request->replicas)
			return true;
		instant = candidates_next_change(idle);
	}
	return false;
}

/* Are too few of its GPUs healthy, of an acceptable model, and large enough? */
static bool
lacks_suitable_gpus(const FitCheck *part, const KeyTimeline *kt)
{
	const Gpus *gpus = &devices_of(kt)->gpus;
	int suitable = 0;

	if (lacks_model(part->spec.exclusive, &part->spec.models, kt))
		return true;
	for (int i = 0; part->spec.whole && i < gpus->count; i++)
		if (gpus->items[i].healthy && gpu_model_rank(&gpus->items[i], &part->spec.models) < 0)
			return true;
	if (!needs_gpus(&part->demand, kt))
		return false;
	for (int i = 0; i < gpus->count; i++)
	{
		Gpu idle = gpus->items[i];

		idle.free_share = AMOUNT_ONE;
		idle.free_memory = idle.memory;
		suitable += gpu_fits(&idle, &part->demand.gpus);
	}
	return suitable < part->demand.gpus.count && (suitable < gpus->count || gpus->count == 0);
}

static bool
is_in_maintenance(const Candidates *candidates, const KeyTimeline *kt, Span span, Assumption assume)
{
	KeyTimeline unblocked;
	bool has_blocks = false;

	for (int i = 0; i < kt->timeline.entry_count; i++)
	{
		const Entry *entry = &kt->timeline.entries[i];

		if (!entry->is_block || entry->row_state == ROW_OWN_DELETE)
			continue;
		if (entry_amount(&kt->timeline, entry, DIMENSION_OCCUPANCY, 0) == OCCUPANCY_WHOLE)
			return true;
		has_blocks = true;
	}
	if (!has_blocks)
		return false;
	unblocked = without_loads(kt, true);
	return fits(candidates, &unblocked, span, assume);
}

static Obstacle
short_dimension(const Demand *demand, const Headroom *room, int dimension)
{
	Obstacle obstacle = {OBSTACLE_DIMENSION,
						 dimension,
						 room->extremes[dimension].capacity,
						 amount_max(headroom_free(room, dimension), 0),
						 0};

	for (int i = 0; i < demand->count; i++)
		if (demand->holdings[i].dimension == dimension)
			obstacle.asked = demand->holdings[i].amount;
	return obstacle;
}

/* What others take on the GPUs beyond their demand can leave too little in all. */
static Obstacle
obstacle_on_gpus(const Demand *demand, const Headroom *room)
{
	for (const Holding *asked = demand->holdings; asked < demand->holdings + demand->count; asked++)
	{
		const Extremes *extremes = &room->extremes[asked->dimension];

		if (asked->amount > extremes->spare)
			return (Obstacle){OBSTACLE_DIMENSION, asked->dimension, extremes->capacity, extremes->spare, asked->amount};
	}
	return (Obstacle){.kind = OBSTACLE_FRAGMENTATION};
}

static bool
fits_unpinned(const Candidates *candidates, KeyTimeline *kt, Span span, Assumption assume)
{
	Candidates unpinned = *candidates;

	unpinned.parts = palloc(candidates->part_count * sizeof(FitCheck));
	for (int i = 0; i < candidates->part_count; i++)
	{
		unpinned.parts[i] = candidates->parts[i];
		unpinned.parts[i].spec.pin_cpus = false;
	}
	return fits(&unpinned, kt, span, assume);
}

static Obstacle
find_obstacle(const Candidates *candidates, KeyTimeline *kt, Span span, Assumption assume, const Headroom *room)
{
	const Demand *demand = &candidates->fit.demand;
	int dimension = demand_shortfall(demand, room);

	if (dimension == NO_DIMENSION &&
		candidates_place(candidates, kt, span, room, palloc(candidates->part_count * sizeof(Assignment))))
		return (Obstacle){.kind = OBSTACLE_NONE};
	for (int i = 0; i < candidates->part_count; i++)
		if (lacks_suitable_gpus(&candidates->parts[i], kt))
			return (Obstacle){.kind = OBSTACLE_MODEL};
	if (is_in_maintenance(candidates, kt, span, assume))
		return (Obstacle){.kind = OBSTACLE_MAINTENANCE};
	if (headroom_free(room, DIMENSION_OCCUPANCY) < (demand->exclusive ? OCCUPANCY_WHOLE : OCCUPANCY_PART))
		return (Obstacle){.kind = OBSTACLE_EXCLUSIVE};
	if (dimension != NO_DIMENSION)
		return short_dimension(demand, room, dimension);
	if (candidates->request->spec.pin_cpus && fits_unpinned(candidates, kt, span, assume))
		return (Obstacle){.kind = OBSTACLE_CPUS, .capacity = devices_of(kt)->cpus.count * AMOUNT_ONE};
	return obstacle_on_gpus(demand, room);
}

const Candidates *
least_asked_of(const Candidates *candidates, const Candidate *candidate)
{
	const Candidates *part = candidates;
	const int *order = request_scatters(candidates->request) ? parts_by_size(candidates_parts(candidates)) : NULL;

	for (int i = 0; order != NULL && i < candidates->part_count; i++)
	{
		part = candidates_for_part(candidates, order[i]);
		if (fits(part, candidate->kt, candidate->span, ASSUME_SETTLED))
			break;
	}
	return part;
}

Obstacle
candidate_obstacle(const Candidates *candidates, const Candidate *candidate, Assumption assume)
{
	return find_obstacle(candidates, candidate->kt, candidate->span, assume, candidate_headroom(candidate, assume));
}

Obstacle
lasting_obstacle(const Candidates *candidates, const Candidate *candidate)
{
	KeyTimeline empty = without_loads(candidate->kt, false);
	Headroom room = headroom_during(&empty.timeline, candidate->span, ASSUME_SETTLED);

	return find_obstacle(candidates, &empty, candidate->span, ASSUME_SETTLED, &room);
}

const char *
obstacle_name(ObstacleKind kind)
{
	static const char *const names[OBSTACLE_KINDS] = {
		[OBSTACLE_NONE] = "none",
		[OBSTACLE_MODEL] = "model",
		[OBSTACLE_MAINTENANCE] = "maintenance",
		[OBSTACLE_EXCLUSIVE] = "exclusive",
		[OBSTACLE_DIMENSION] = "dimension",
		[OBSTACLE_FRAGMENTATION] = "fragmentation",
		[OBSTACLE_CPUS] = "cores",
	};

	return names[kind];
}

static const char *
particulars(const Candidates *candidates, const Obstacle *obstacle)
{
	const Dimensions *dimensions = candidates->fit.dimensions;

	switch (obstacle->kind)
	{
		case OBSTACLE_MODEL:
			return "too few of its cards are healthy, large enough and of a model asked for";
		case OBSTACLE_MAINTENANCE:
			return "it is blocked during the window";
		case OBSTACLE_EXCLUSIVE:
			return candidates->request->spec.exclusive ? "it has other bookings" : "another booking has all of it";
		case OBSTACLE_FRAGMENTATION:
			return "enough is free in all, but not on suitable cards throughout the window";
		case OBSTACLE_CPUS:
			return obstacle->capacity == 0 ? "it has no healthy cpu devices to pin"
										   : "enough cpu is free in all, but no cores can be pinned as asked";
		default:
			return psprintf("%s has %s of %s free, and %s is asked",
							dimension_name(dimensions, obstacle->dimension),
							dimension_figure(dimensions, obstacle->dimension, obstacle->free),
							dimension_figure(dimensions, obstacle->dimension, obstacle->capacity),
							dimension_figure(dimensions, obstacle->dimension, obstacle->asked));
	}
}

char *
obstacle_text(const Candidates *candidates, const Obstacle *obstacle)
{
	return psprintf("%s: %s", obstacle_name(obstacle->kind), particulars(candidates, obstacle));
}
