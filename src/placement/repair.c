/*
 * repair.c
 *	  Planning which bookings to move or cut, so that others fit.
 *
 * Each homeless booking in turn goes where it fits, or else where it displaces least.  It is fixed there, and those
 *that it displaces are homeless.  If one of them finds no place, we begin again and leave that one where it was, or cut
 *it if it allows that.  Taking them by their starts, and displacing only later ones, is exact for interchangeable
 *rooms.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rls.h"

#include "placement/repair.h"
#include "placement/strategy.h"
#include "util/catalog.h"

/* A pass reads the fleet for one displaced booking.  Once they are used up, nothing is moved. */
#define MAX_PASSES 100
#define PASSES_PER_RESTART 10

typedef struct Repair
{
	const Wish *wish;
	ReadView view;
	Assumption assume;
	Resources largest;
	List *groups;
	List *stuck; /* RowRef: tenants that found no place */
	int passes_left;

	/* Of the present try. */
	Datum anchor; /* an instance of the set that is being tried, or 0 */
	RoomPlan *plan;
	List *moves; /* the plan's, together */

	/* Units of one request share a survey, which is kept in the scratch context. */
	MemoryContext scratch;
	Survey *survey;
	Move *homeless; /* that is being placed */
} Repair;

static double
length_of(Span span)
{
	return (double) span.end - (double) span.start;
}

/* The wanted, and then the displaced by their starts, the longest first. */
static Move *
next_homeless(const RoomPlan *plan)
{
	Move *next = NULL;

	foreach_ptr (Move, move, plan->wanted)
		if (move->fate == FATE_HOMELESS)
			return move;
	foreach_ptr (Move, move, plan->displaced)
	{
		Span span = move->booking.span;

		if (move->fate == FATE_HOMELESS &&
			(next == NULL || span.start < next->booking.span.start ||
			 (span.start == next->booking.span.start && length_of(span) > length_of(next->booking.span))))
			next = move;
	}
	return next;
}

static bool
is_wanted(const Repair *repair, const Move *move)
{
	return list_member_ptr(repair->plan->wanted, move);
}

static void
survey_for(Repair *repair, const Move *move)
{
	Fleet fleet;

	if (repair->survey != NULL && repair->survey->candidates->request == move->request)
		return;
	MemoryContextReset(repair->scratch);
	fleet = move_fleet(move, repair->moves, is_wanted(repair, move) ? repair->anchor : (Datum) 0);
	repair->survey = survey_read(move->request, &fleet, &repair->view, move->booking.span, repair->moves);
}

static Tenants
tenants_for(const Repair *repair, const Move *move)
{
	Tenants tenants = tenants_during(move->booking.span, repair->wish->present);
	bool may_cut = repair->wish->may_cut && is_wanted(repair, move);

	for (Tenant *tenant = tenants.items; tenant < tenants.items + tenants.count; tenant++)
	{
		bool is_passed_over = rows_contain(repair->wish->passed_over, tenant->row);

		tenant->may_move &= !is_passed_over && repair->passes_left > 0 && !rows_contain(repair->stuck, tenant->row);
		tenant->may_be_cut &= !is_passed_over && may_cut;
	}
	return tenants;
}

/* Where row security hides instances, we cannot tell which another owner may have. */
static Leeway
leeway_of(const Booking *booking)
{
	bool hides_instances = check_enable_rls(builtin_table("instances"), InvalidOid, true) != RLS_NONE;

	return hides_instances && !text_is(booking->owner, GetUserNameFromId(GetUserId(), false)) ? LEEWAY_DEVICES
																							  : LEEWAY_REQUEST;
}

static void
cut_at(Move *move, Instant instant)
{
	move->fate = FATE_CUT;
	move->booking.span.end = Max(instant, move->booking.span.start);
	move->instance = move->booking.instance;
	move->demand = move->booking.demand;
	move->pins = move->booking.pins;
}

/* False if one has changed since it was listed. */
static bool
displace(Repair *repair, const Victims *victims, Instant start)
{
	foreach_ptr (const Tenant, tenant, victims->tenants)
	{
		Booking booking;
		Move *move;

		if (!tenant_read(tenant->row, &booking))
			return false;
		move = move_of_booking(&booking, tenant->may_move ? leeway_of(&booking) : LEEWAY_DEVICES, &repair->groups);
		move->row = tenant->row;
		if (!tenant->may_move)
			cut_at(move, start);
		repair->plan->displaced = lappend(repair->plan->displaced, move);
		repair->moves = lappend(repair->moves, move);
	}
	repair->plan->lost += victims->cost.lost;
	return true;
}

static bool
assign_on(const Repair *repair, const Candidate *candidate, Assignments *assignments)
{
	Candidates *one = candidates_empty(repair->survey->candidates, 1);

	if (candidate == NULL)
		return false;
	one->items[one->count++] = *candidate;
	return assign(one, repair->assume, assignments);
}

/* A booking that is being rescheduled stays on its instance if it can. */
static bool
fits_as_things_are(const Repair *repair, const Move *move, const Candidates *candidates, Assignments *assignments)
{
	if (!move->is_new && is_wanted(repair, move) &&
		assign_on(repair, candidates_find(candidates, move->booking.instance), assignments))
		return true;
	return assign(candidates, repair->assume, assignments);
}

/* Called in the scratch context.  What joins the plan goes in "lasting". */
static bool
find_place(Repair *repair, const Move *move, MemoryContext lasting, Assignments *assignments)
{
	const Candidates *candidates;
	Victims victims;
	bool displaced;

	survey_for(repair, move);
	candidates = move_candidates(move, repair->moves, repair->survey->candidates);
	if (fits_as_things_are(repair, move, candidates, assignments))
		return true;
	if (!choose_victims(candidates, repair->assume, tenants_for(repair, move), repair->largest, &victims))
		return false;
	MemoryContextSwitchTo(lasting);
	displaced = displace(repair, &victims, move->booking.span.start);
	MemoryContextSwitchTo(repair->scratch);
	return displaced &&
		   assign_on(repair, survey_refresh(repair->survey, victims.candidate->kt->key[0], repair->moves), assignments);
}

/* It stays homeless if it finds no place. */
static void
house(void *state)
{
	Repair *repair = state;
	Move *move = repair->homeless;
	MemoryContext lasting = MemoryContextSwitchTo(repair->scratch);
	Assignments assignments;
	bool found = find_place(repair, move, lasting, &assignments) &&
				 (is_wanted(repair, move) || move_costs_no_more(move, repair->survey->candidates, &assignments));
	const Move *next;

	MemoryContextSwitchTo(lasting);
	if (!found)
		return;
	move_settle(move, &assignments);
	if (repair->assume == ASSUME_BEST && repair->plan->hangs_on == NO_XID)
		repair->plan->hangs_on = key_timeline_any_xid(assignments.items->candidate->kt);
	if ((next = next_homeless(repair->plan)) != NULL && next->request == move->request)
	{
		MemoryContextSwitchTo(repair->scratch);
		survey_refresh(repair->survey, move->instance, repair->moves);
		MemoryContextSwitchTo(lasting);
	}
}

/* A stored request may make no sense here, as when it names an unknown policy.  That is no fault of the caller's. */
static bool
try_to_house(Repair *repair, Move *move)
{
	ErrorData *error = NULL;

	repair->homeless = move;
	if (move->is_new)
		house(repair);
	else
		error = attempt(house, repair, true);
	if (error != NULL && !error_is_about_data(error))
		ReThrowError(error);
	return error == NULL && move->fate == FATE_PLACED;
}

static void
begin_try(Repair *repair)
{
	repair->plan = palloc0(sizeof(RoomPlan));
	foreach_ptr (const Move, move, repair->wish->moves)
		repair->plan->wanted = lappend(repair->plan->wanted, memcpy(palloc(sizeof(Move)), move, sizeof(Move)));
	repair->moves = list_copy(repair->plan->wanted);
	repair->survey = NULL;
}

/* Returns the booking that found no place, or NULL if all did. */
static Move *
house_all(Repair *repair)
{
	Move *move;

	begin_try(repair);
	while ((move = next_homeless(repair->plan)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		if ((!is_wanted(repair, move) && repair->passes_left-- <= 0) || !try_to_house(repair, move))
			break;
	}
	return move;
}

static RoomPlan *
plan_around(Repair *repair, Datum anchor)
{
	Move *homeless;

	repair->anchor = anchor;
	while ((homeless = house_all(repair)) != NULL)
	{
		if (is_wanted(repair, homeless))
			return NULL;
		repair->stuck = lappend(repair->stuck, &homeless->row);
		repair->passes_left -= PASSES_PER_RESTART;
	}
	return repair->plan;
}

/* One instance of each set that a group might go to as a whole, as pointers to text; or just NULL. */
static List *
anchors_of(const Wish *wish)
{
	const Move *first = linitial(wish->moves);
	KeyMap *seen = key_map_create(rule_key(&builtin_rules()->instances), 8);
	List *anchors = NIL;
	Fleet fleet;

	if (first->group == NULL || list_length(wish->moves) == 1 ||
		(first->group->ties.same == (Datum) 0 && !first->group->ties.together))
		return list_make1(NULL);
	fleet = move_fleet(first, wish->moves, (Datum) 0);
	if (!first->is_new)
		anchors = list_make1(DatumGetPointer(first->booking.instance));
	for (int i = 0; i < fleet.count; i++)
	{
		const Datum *set = fleet.sets == NULL ? &fleet.names[i] : &fleet.sets[i];

		if (key_map_find(seen, set) == NULL)
			anchors = lappend(anchors, DatumGetPointer(fleet.names[i]));
		key_map_put(seen, set, seen);
	}
	return anchors;
}

static Span
hull_of(const List *moves)
{
	Span hull = SPAN_NEVER;

	foreach_ptr (const Move, move, moves)
		hull = span_hull(hull, move->booking.span);
	return hull;
}

static RoomPlan *
plan_in_best_set(Repair repair)
{
	RoomPlan *best = NULL;

	foreach_ptr (text, anchor, anchors_of(repair.wish))
	{
		RoomPlan *plan = best != NULL && best->lost == 0 ? NULL : plan_around(&repair, PointerGetDatum(anchor));

		if (plan != NULL && (best == NULL || plan->lost < best->lost))
			best = plan;
	}
	return best;
}

/* Members that are being rescheduled may all fit in another set, with nobody displaced. */
static RoomPlan *
plan_without_displacing(Repair repair)
{
	repair.passes_left = 0;
	return repair.wish->request == NULL && list_length(repair.wish->moves) > 1 ? plan_in_best_set(repair) : NULL;
}

static RoomPlan *
plan_assuming(Repair repair, const Survey *whole, Assumption assume)
{
	RoomPlan *plan;

	repair.assume = assume;
	if (!repair.wish->may_cut && !survey_has_room_in_all(whole, assume, repair.wish->moves))
		return NULL;
	repair.largest = survey_largest(whole, assume);
	plan = plan_without_displacing(repair);
	return plan != NULL ? plan : plan_in_best_set(repair);
}

static bool
may_leave(const Move *move)
{
	const FleetFilter *filter = &move->request->filter;

	return !move->is_new &&
		   (filter->instance.isnull || !is_same_instance(filter->instance.value, move->booking.instance));
}

/* Is there anything to try?  Cuts are left out of the wish if nobody allows one. */
static bool
has_a_chance(Wish *wish)
{
	Tenants tenants = tenants_during(hull_of(wish->moves), wish->present);
	bool can_cut = false;
	bool can_move = false;

	for (int i = 0; i < tenants.count; i++)
	{
		can_cut |= tenants.items[i].may_be_cut;
		can_move |= tenants.items[i].may_move;
	}
	foreach_ptr (const Move, move, wish->moves)
		can_move |= may_leave(move);
	wish->may_cut &= can_cut;
	return can_move || wish->may_cut;
}

RoomPlan *
plan_room(const Wish *given)
{
	Wish wish = *given;
	Request nothing = {.replicas = 1, .strategy = strategy_named(instance, "first_fit")};
	Repair repair = {.wish = &wish, .groups = wish.groups, .passes_left = MAX_PASSES};
	Fleet fleet;
	Survey *whole;
	RoomPlan *plan;

	if (!has_a_chance(&wish))
		return NULL;
	repair.view = view_begin_in_flight();
	repair.scratch = AllocSetContextCreate(CurrentMemoryContext, "resched pass", ALLOCSET_DEFAULT_SIZES);
	fleet = fleet_select(&WHOLE_FLEET);
	whole = survey_read(&nothing, &fleet, &repair.view, hull_of(wish.moves), wish.moves);
	plan = plan_assuming(repair, whole, ASSUME_WORST);
	if (plan == NULL && candidates_in_flight(whole->candidates))
		plan = plan_assuming(repair, whole, ASSUME_BEST);
	if (plan != NULL && plan->hangs_on == NO_XID && wish.request != NULL &&
		!plan_assign(plan, wish.request, &repair.view))
		plan = NULL;
	MemoryContextDelete(repair.scratch);
	view_end(&repair.view);
	return plan;
}
