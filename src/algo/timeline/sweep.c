/*
 * sweep.c
 *	  Walking through a timeline in time order.
 */
#include "algo/timeline/sweep.h"

#define EDGES_PER_CANCEL_CHECK 256

/* An edge's value is its entry's number times EDGE_KINDS, plus its kind. */
enum
{
	LOAD_STARTS,
	LOAD_ENDS,
	BOUND_STARTS,
	BOUND_ENDS,
	EDGE_KINDS
};

static inline void
add_edge(Sweep *sweep, int number, bool ends)
{
	const Entry *entry = &sweep->timeline->entries[number];
	int kind = (entry->role == ROLE_LOAD ? LOAD_STARTS : BOUND_STARTS) + ends;

	sweep->edges[sweep->edge_count++] =
		(SortItem){ends ? entry->span.end : entry->span.start, (int64_t) number * EDGE_KINDS + kind};
}

static inline void
cross_edge(Sweep *sweep, const Entry *entry, bool ends)
{
	const Holding *holdings = entry_holdings(sweep->timeline, entry);

	if (entry_is_limit(entry))
	{
		if (!ends)
			sweep->limits[sweep->limit_count++] = (int) (entry - sweep->timeline->entries);
		sweep->limits_changed = true;
		return;
	}
	for (int i = 0; i < entry->count; i++)
	{
		Level *level = &sweep->levels[holdings[i].dimension];
		Amount *sum = entry->role == ROLE_LOAD ? &level->load[entry->row_state] : &level->capacity[entry->row_state];

		*sum += ends ? -holdings[i].amount : holdings[i].amount;
		if (entry->is_block)
			level->blocked[entry->row_state] += ends ? -holdings[i].amount : holdings[i].amount;
	}
	sweep->has_blocks |= entry->is_block;
}

static void
apply_limit(Sweep *sweep, const Entry *limit)
{
	for (int i = 0; i < sweep->dimension_count; i++)
	{
		Amount unnamed = limit->role == ROLE_CLOSED_LIMIT && i != DIMENSION_OCCUPANCY ? 0 : AMOUNT_UNLIMITED;
		Amount *capacity = &sweep->levels[i].capacity[limit->row_state];

		*capacity = amount_min(*capacity, entry_amount(sweep->timeline, limit, i, unnamed));
	}
}

/* A minimum cannot be undone as a sum can, but few limits apply at once.  Those that have ended are dropped here. */
static void
recompute_limits(Sweep *sweep)
{
	int kept = 0;

	for (int i = 0; i < sweep->dimension_count; i++)
		for (int row_state = 0; row_state < ROW_STATES; row_state++)
			sweep->levels[i].capacity[row_state] = AMOUNT_UNLIMITED;
	for (int i = 0; i < sweep->limit_count; i++)
	{
		const Entry *limit = &sweep->timeline->entries[sweep->limits[i]];

		if (!span_overlaps(limit->span, sweep->span))
			continue;
		apply_limit(sweep, limit);
		sweep->limits[kept++] = sweep->limits[i];
	}
	sweep->limit_count = kept;
	sweep->limits_changed = false;
}

Sweep
sweep_begin(const Timeline *timeline, Span span)
{
	const Allocator *alloc = timeline->alloc;
	int limits = 0;
	int limits_allocated = 0;
	Sweep sweep = {
		.span = {span.start, span.start},
		.levels = allocate_zeroed(alloc, timeline->dimensions->count, sizeof(Level)),
		.dimension_count = timeline->dimensions->count,
		.timeline = timeline,
		.end = span.end,
		.edges = allocate(alloc, timeline->entry_count, 2 * sizeof(SortItem)),
		.limits_changed = timeline->bounding == BOUNDED_BY_LIMITS,
	};

	for (int i = 0; i < timeline->entry_count; i++)
	{
		const Entry *entry = &timeline->entries[i];

		if (entry->role == ROLE_BUDGET || !span_overlaps(entry->span, span))
			continue;
		if (entry_is_limit(entry))
			sweep.limits = array_reserve(alloc, sweep.limits, limits++, &limits_allocated, sizeof(int));
		if (entry->span.start <= span.start)
			cross_edge(&sweep, entry, false);
		else
			add_edge(&sweep, i, false);
		if (entry->span.end < span.end)
			add_edge(&sweep, i, true);
	}
	sort_items(alloc, sweep.edges, sweep.edge_count);
	return sweep;
}

bool
sweep_next(Sweep *sweep)
{
	Instant at = sweep->span.end;

	if (at >= sweep->end)
		return false;
	while (sweep->next_edge < sweep->edge_count && sweep->edges[sweep->next_edge].key == at)
	{
		int64_t edge = sweep->edges[sweep->next_edge].value;

		if (sweep->next_edge++ % EDGES_PER_CANCEL_CHECK == 0)
			sweep->timeline->alloc->check_cancel();
		cross_edge(sweep, &sweep->timeline->entries[edge / EDGE_KINDS], edge % 2);
	}
	sweep->span = (Span){at, sweep->next_edge < sweep->edge_count ? sweep->edges[sweep->next_edge].key : sweep->end};
	if (sweep->limits_changed)
		recompute_limits(sweep);
	return true;
}

/* Are the edges at one instant all of the kind?  They are met from "first" on, in the given direction. */
static inline bool
edges_are_all(const Sweep *sweep, int first, int direction, int kind)
{
	int at = first;

	for (; at >= 0 && at < sweep->edge_count && sweep->edges[at].key == sweep->edges[first].key; at += direction)
		if (sweep->edges[at].value % EDGE_KINDS != kind)
			return false;
	return at != first;
}

bool
sweep_next_peak(Sweep *sweep)
{
	while (sweep_next(sweep))
		if (!edges_are_all(sweep, sweep->next_edge - 1, -1, LOAD_ENDS) &&
			!edges_are_all(sweep, sweep->next_edge, 1, LOAD_STARTS))
			return true;
	return false;
}

void
sweep_end(Sweep *sweep)
{
	deallocate(sweep->timeline->alloc, sweep->levels);
	deallocate(sweep->timeline->alloc, sweep->edges);
}
