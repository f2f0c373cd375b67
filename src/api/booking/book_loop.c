/*
 * book_loop.c
 *	  Placing a call and writing its bookings, among concurrent bookers.
 *
 * The choice counts everything in flight, and callers take turns at it, so
 * they spread out rather than collide.  The guard is still the safety: if it
 * refuses, the write is undone and we choose again.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "api/booking/book.h"
#include "guard/change/locks.h"
#include "placement/gpu_pick.h"
#include "placement/strategy.h"

/* After this many failed writes, something other than a race is at work. */
#define MAX_LOST_RACES 100

typedef struct BookLoop
{
	const BookCall *call;
	Fleet fleet;
	StartSearch search;
	int lost_races;

	Assignments assignments;
	QueryResult rows;
} BookLoop;

/* Was a duration given, so that we search for a start time? */
static bool
searches(const BookCall *call)
{
	return !call->options.duration.isnull;
}

static StartSearch
search_of(const BookCall *call)
{
	StartSearch search = {.within = call->span, .rows_left = NO_ROW_LIMIT};

	if (searches(call))
	{
		search.duration = duration_argument(call->options.duration);
		if (search.within.start == INSTANT_MIN)
			search.within.start = GetCurrentTimestamp();
		require_valid(search_first_window(&search).end <= search.within.end,
					  "the duration is longer than the window",
					  "With \"duration\", \"during\" is the time in which to look for a start.");
	}
	else if (!span_is_bounded(call->span) ||
			 __builtin_sub_overflow(call->span.end, call->span.start, &search.duration.microseconds))
		search.duration.microseconds = PG_INT64_MAX;
	return search;
}

static Candidates *
read_candidates(const BookLoop *state, ReadView *view)
{
	return candidates_read(&state->call->request,
						   &state->fleet,
						   view,
						   searches(state->call) ? search_first_window(&state->search) : state->call->span);
}

static bool
find_assignments(BookLoop *state, Candidates *candidates, Assumption assume)
{
	state->search.assume = assume;
	return searches(state->call) ? earliest_assignments(candidates, &state->search, &state->assignments)
								 : assign(candidates, assume, &state->assignments);
}

/*
 * We chose in the fleet's turn, but a plain INSERT chooses its GPUs in the instance's turn.  So a single booking
 * is placed again in that, which keeps the two from picking the same GPU.
 */
static bool
still_fits(BookLoop *state)
{
	const Candidate *candidate = state->assignments.items[0].candidate;
	Fleet one = {unconstify(Datum *, candidate->kt->key), unconstify(NullableDatum *, &candidate->cluster), 1, NULL};
	Request request = state->call->request;
	ReadView view;
	bool fits;

	if (request.replicas > 1 || request_scatters(&request) || state->assignments.count > Max(request.part_count, 1) ||
		state->fleet.count == 1)
		return true;
	request.strategy = strategy_named(instance, "first_fit");
	request.cluster_strategy = NULL;
	request.filter.same = (Datum) 0;
	turn_take(gate_for(candidate->kt->rule->loads, one.names));
	view = view_begin_in_flight();
	fits = assign(candidates_read(&request, &one, &view, state->assignments.span), ASSUME_WORST, &state->assignments);
	view_end(&view);
	return fits;
}

/*
 * The last resort when the guard keeps refusing: a user's trigger may be changing the row so that our GPUs no
 * longer suit it.  With no pins, the table's own trigger chooses for the row as it ends up.
 */
static void
leave_gpus_to_chooser(BookLoop *state)
{
	const BookingSpec *spec = &state->call->request.spec;

	if (state->call->request.part_count > 0 || spec->pin_cpus || spec->gpus > 0 ||
		!gpu_strategy_is_unset(spec->gpu_strategy))
		return;
	for (int i = 0; i < state->assignments.count; i++)
		state->assignments.items[i].pins = NO_RESOURCES;
}

static void
insert_assignments(void *argument)
{
	BookLoop *state = argument;

	if (state->lost_races == MAX_LOST_RACES)
		leave_gpus_to_chooser(state);
	state->rows = insert_bookings(state->call, &state->assignments, NULL);
	require_rows_written(state->rows.count, state->assignments.count);
}

static bool
is_within_quotas(const BookLoop *state, const Candidates *candidates)
{
	Candidates own = *candidates;
	Takings takings = assignments_takings(&own, &state->assignments);

	/* Quotas that the caller cannot see count too. */
	own.fit.spec.owner = state->call->owner;
	return fit_within_quotas(&own.fit, &takings, state->assignments.span, ASSUME_BEST);
}

/*
 * Choosing again cannot help if a quota is in the way.  The guard's error is then raised again, with a hint about
 * the whole request in place of its own about one row.
 */
static void
give_up_if_hopeless(BookLoop *state, ErrorData *error)
{
	ReadView view = view_begin_in_flight();
	Candidates *candidates = candidates_read(&state->call->request, &(Fleet){0}, &view, state->assignments.span);

	if (++state->lost_races <= MAX_LOST_RACES && is_within_quotas(state, candidates))
	{
		view_end(&view);
		return;
	}
	if (state->lost_races <= MAX_LOST_RACES && state->call->request.spec.owner != (Datum) 0)
		error->hint = pstrdup(hint_for_request(read_candidates(state, &view), state->search));
	ReThrowError(error);
}

/* Returns true if there are rows, after a write that has raised this error or none. */
static bool
has_rows_after(BookLoop *state, ErrorData *error)
{
	if (error == NULL)
		return true;
	if (state->call->finds_earlier && find_earlier_rows(state->call, &state->rows))
		return true;
	if (!is_lack_of_room(error))
		ReThrowError(error);
	give_up_if_hopeless(state, error);
	return false;
}

static bool
write_assignments(BookLoop *state)
{
	return has_rows_after(state, attempt(insert_assignments, state, true));
}

static void
insert_as_planned(const RoomPlan *plan, const int64 *ids, void *argument)
{
	BookLoop *state = argument;

	state->assignments = plan->assignments;
	state->rows = insert_bookings(state->call, &state->assignments, ids);
	require_rows_written(state->rows.count, state->assignments.count);
}

/* Returns true if there are rows. */
static bool
make_room_or_refuse(BookLoop *state, Candidates *candidates, ReadView *view, bool gave_up)
{
	Displacement displacement = {.write = insert_as_planned, .state = state};
	RoomOutcome outcome;

	if (state->call->finds_earlier && find_earlier_rows(state->call, &state->rows))
		return true;
	outcome = make_room_for_call(state->call, &state->search, &displacement);
	turn_end();
	if (outcome == ROOM_NONE)
		refuse_request(searches(state->call) ? read_candidates(state, view) : candidates,
					   &state->search,
					   (Remarks){gave_up, displacement.veto});
	return outcome == ROOM_TRIED && has_rows_after(state, displacement.error);
}

/* Waits if room hangs on a transaction in flight, and otherwise makes room or refuses.  Returns true if there are rows.
 */
static bool
wait_or_refuse(BookLoop *state, Candidates *candidates, ReadView *view)
{
	bool gave_up = candidates->fit.effort->gave_up;
	bool has_rows;

	if (searches(state->call))
		candidates = read_candidates(state, view);
	if ((searches(state->call) || candidates_in_flight(candidates)) && find_assignments(state, candidates, ASSUME_BEST))
	{
		Xid xid = assignments_blocking_xid(candidates, &state->assignments);

		turn_end();
		view_end(view);

		/* If none is in the way on the instances, one is in a quota, and the guard will wait for it. */
		if (xid == NO_XID)
			return write_assignments(state);
		wait_for_xid(xid);
		return false;
	}
	has_rows = make_room_or_refuse(state, candidates, view, gave_up);
	view_end(view);
	return has_rows;
}

/* Returns true once there are rows. */
static bool
try_once(BookLoop *state)
{
	const TableDesc *bookings = builtin_rules()->instances.loads;
	ReadView view;
	Candidates *candidates;

	if (state->call->finds_earlier && find_earlier_rows(state->call, &state->rows))
		return true;
	if (state->fleet.count == 1)
		turn_take(gate_for(bookings, state->fleet.names));
	else if (state->fleet.count > 1)
		fleet_turn_take(gate_for(bookings, state->fleet.names));
	view = view_begin_in_flight();
	candidates = read_candidates(state, &view);
	if (!find_assignments(state, candidates, ASSUME_WORST))
		return wait_or_refuse(state, candidates, &view);
	view_end(&view);
	return still_fits(state) && write_assignments(state);
}

QueryResult
book(const BookCall *call)
{
	BookLoop state = {.call = call, .fleet = fleet_select(&call->request.filter), .search = search_of(call)};
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "resched book", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	while (!try_once(&state))
		MemoryContextReset(scratch);
	MemoryContextSwitchTo(caller);
	return state.rows;
}
