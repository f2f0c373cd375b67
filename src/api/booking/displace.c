/*
 * displace.c
 *	  Making room for a write, by moving and cutting other bookings.
 *
 * Their consent is the authority for it, so a caller who could not update them acts as the table's owner meanwhile.
 * Their AFTER triggers, and so the guard, wait for the caller's write, since they may be taking the place that it
 *leaves.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"

#include "api/booking/displace.h"
#include "guard/booking/booking.h"
#include "guard/change/locks.h"
#include "tables/builtin/acl.h"
#include "util/catalog.h"
#include "util/identity.h"
#include "util/resources_datum.h"

/* Each is made without the bookings that stopped the one before. */
#define MAX_PLANS_WRITTEN 20

/* So many times, the guard's refusal is put down to a race and not to those bookings. */
#define MAX_RACES 3

typedef struct Writing
{
	Displacement *displacement;
	const RoomPlan *plan;
	bool as_owner;
	bool is_callers_turn;
	List *unavailable; /* RowRef */
	Impatience impatience;
} Writing;

/* The other members of its group must stay where the plan saw them. */
static List *
with_rows_of(List *rows, Move *move)
{
	if (!rows_contain(rows, move->row))
		rows = lappend(rows, &move->row);
	foreach_ptr (GroupMember, member, move->group == NULL ? NIL : move->group->members)
		if (!rows_contain(rows, member->row))
			rows = lappend(rows, &member->row);
	return rows;
}

/* Returns the rows of those that cannot be displaced after all. */
static List *
lock_displaced(const RoomPlan *plan)
{
	List *all = NIL;
	List *unavailable = NIL;
	bool are_locked;

	foreach_ptr (Move, move, plan->displaced)
		all = with_rows_of(all, move);
	are_locked = rows_try_lock(all);
	foreach_ptr (Move, move, plan->displaced)
		if ((!are_locked && !rows_try_lock(with_rows_of(NIL, move))) ||
			(move->fate == FATE_PLACED && move->booking.span.start <= frozen_until()))
			unavailable = lappend(unavailable, &move->row);
	return unavailable;
}

/* A cut names its taker, which is written after it.  NULL if there is no cut. */
static int64 *
draw_ids(const RoomPlan *plan)
{
	int64 *ids = NULL;

	foreach_ptr (const Move, move, plan->displaced)
		if (move->fate == FATE_CUT && ids == NULL)
			ids = palloc(plan->assignments.count * sizeof(int64));
	for (int i = 0; ids != NULL && i < plan->assignments.count; i++)
		ids[i] = DatumGetInt64(column_default(builtin_table("bookings"), "id").value);
	return ids;
}

/* The first of the new bookings on its instance, or else the first of all. */
static int64
taker_of(const RoomPlan *plan, const Move *cut, const int64 *ids)
{
	for (int i = 0; i < plan->assignments.count; i++)
		if (is_same_instance(plan->assignments.items[i].candidate->kt->key[0], cut->instance))
			return ids[i];
	return ids[0];
}

static void
write_cuts(const RoomPlan *plan, const int64 *new_ids)
{
	static Statement cut = {
		.sql =
			"UPDATE resched.bookings b SET preempted_by = c.taker,"
			" during = CASE WHEN resched_internal.meets(during, $3) THEN during OPERATOR(pg_catalog.*) $3 ELSE during END,"
			" state = CASE WHEN resched_internal.meets(during, $3) THEN state ELSE 'cancelled' END"
			" FROM ROWS FROM (pg_catalog.unnest($1), pg_catalog.unnest($2)) c (id, taker)"
			" WHERE b.id OPERATOR(pg_catalog.=) c.id AND b.id OPERATOR(pg_catalog.=) ANY ($1) RETURNING 1",
		.writes = true,
		.keep = true,
		.postpones_triggers = true};
	int64 *ids = palloc(list_length(plan->displaced) * sizeof(int64));
	int64 *takers = palloc(list_length(plan->displaced) * sizeof(int64));
	Span before = {INSTANT_MIN, plan->assignments.span.start};
	int count = 0;

	foreach_ptr (const Move, move, plan->displaced)
	{
		if (move->fate != FATE_CUT)
			continue;
		ids[count] = move->row.id;
		takers[count++] = taker_of(plan, move, new_ids);
	}
	require_rows_written(QUERY_RUN(&cut,
								   {INT8ARRAYOID, ids_to_array(ids, count), false},
								   {INT8ARRAYOID, ids_to_array(takers, count), false},
								   {TSTZRANGEOID,
									span_is_empty(before) ? (Datum) 0 : span_to_range(before, TIME_TIMESTAMPTZ),
									span_is_empty(before)})
							 .count,
						 count);
}

static bool
changes_place(const Move *move)
{
	return move->fate == FATE_PLACED && (!is_same_instance(move->instance, move->booking.instance) ||
										 !resources_equal(move->pins, move->booking.pins));
}

static void
run_moves(const List *moves)
{
	static Statement update = {
		.sql =
			"UPDATE resched.bookings b SET instance = m.instance,"
			" pins = CASE WHEN resched.resources_ne(m.pins, '') THEN m.pins END"
			" FROM ROWS FROM (pg_catalog.unnest($1), pg_catalog.unnest($2), pg_catalog.unnest($3)) m (id, instance, pins)"
			" WHERE b.id OPERATOR(pg_catalog.=) m.id AND b.id OPERATOR(pg_catalog.=) ANY ($1) RETURNING 1",
		.writes = true,
		.keep = true,
		.postpones_triggers = true};
	int count = list_length(moves);
	int64 *ids = palloc(count * sizeof(int64));
	Datum *instances = palloc(count * sizeof(Datum));
	Datum *pins = palloc(count * sizeof(Datum));

	for (int i = 0; i < count; i++)
	{
		const Move *move = list_nth(moves, i);

		ids[i] = move->row.id;
		instances[i] = move->instance;
		pins[i] = resources_to_datum(move->pins);
	}
	require_rows_written(QUERY_RUN(&update,
								   {INT8ARRAYOID, ids_to_array(ids, count), false},
								   array_argument(instances, count, TEXTOID),
								   array_argument(pins, count, resources_type()))
							 .count,
						 count);
}

static void
run_as_planned(const List *moves, const List *ids)
{
	trust_planned_pins(ids);
	PG_TRY();
	{
		run_moves(moves);
	}
	PG_FINALLY();
	{
		trust_planned_pins(NIL);
	}
	PG_END_TRY();
}

static void
write_moves(const RoomPlan *plan)
{
	List *moves = NIL;
	List *ids = NIL;

	foreach_ptr (Move, move, plan->displaced)
	{
		if (!changes_place(move))
			continue;
		moves = lappend(moves, move);
		ids = lappend(ids, &move->row.id);
	}
	if (moves != NIL)
		run_as_planned(moves, ids);
}

static Identity
begin_displacing(Writing *writing)
{
	writing->is_callers_turn = false;
	return writing->as_owner ? act_as_owner_to_write(builtin_table("bookings")) : present_identity();
}

static void
end_displacing(Writing *writing, Identity caller)
{
	resume_identity(caller);
	writing->is_callers_turn = true;
}

static void
write_plan(void *argument)
{
	Writing *writing = argument;
	const int64 *ids;
	Identity caller;

	if ((writing->unavailable = lock_displaced(writing->plan)) != NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE), errmsg("a booking in the way is locked, or has begun"));
	writing->is_callers_turn = true;
	ids = draw_ids(writing->plan);
	postponed_triggers_begin();

	caller = begin_displacing(writing);
	if (ids != NULL)
		write_cuts(writing->plan, ids);
	write_moves(writing->plan);
	end_displacing(writing, caller);

	writing->displacement->write(writing->plan, ids, writing->displacement->state);

	/* The caller's row has been accepted, so whoever a move would wait for may be waiting for that. */
	writing->impatience.subtransaction = GetCurrentSubTransactionId();
	caller = begin_displacing(writing);
	postponed_triggers_fire();
	end_displacing(writing, caller);
}

/* Returns a transaction to wait for, now that nothing is written, or NO_XID. */
static Xid
attempt_plan(Writing *writing)
{
	writing->displacement->error = attempt_impatiently(write_plan, writing, &writing->impatience);
	return writing->impatience.xid;
}

/* The error may quote rows that the caller cannot see. */
static void
note_veto(const Writing *writing, const ErrorData *error)
{
	Wish *wish = &writing->displacement->wish;

	if (writing->unavailable != NIL)
	{
		wish->passed_over = list_concat(wish->passed_over, writing->unavailable);
		return;
	}
	foreach_ptr (Move, move, writing->plan->displaced)
		wish->passed_over = lappend(wish->passed_over, &move->row);
	if (writing->as_owner)
		ereport(LOG_SERVER_ONLY, errmsg("could not move or cut bookings to make room: %s", error->message));
	else
		writing->displacement->veto = error->message;
}

RoomOutcome
make_room(Displacement *displacement)
{
	const TableDesc *bookings = builtin_rules()->instances.loads;
	bool as_owner = !may_update(bookings) || !sees_all_rows(bookings);

	displacement->wish.present = history_end();
	for (int tries = 0; tries < MAX_PLANS_WRITTEN; tries++)
	{
		Writing writing = {displacement, plan_room(&displacement->wish), as_owner, false, NIL, {0}};
		Xid awaited;

		/* A new booking that displaces nobody was refused for something else. */
		if (writing.plan == NULL ||
			(writing.plan->displaced == NIL && displacement->wish.request != NULL && writing.plan->hangs_on == NO_XID))
			return ROOM_NONE;
		awaited = writing.plan->hangs_on != NO_XID ? writing.plan->hangs_on : attempt_plan(&writing);
		if (awaited != NO_XID)
		{
			wait_for_xid(awaited);
			return ROOM_AWAITED;
		}
		if (displacement->error == NULL || writing.is_callers_turn)
			return ROOM_TRIED;
		if (!error_is_about_data(displacement->error))
			ReThrowError(displacement->error);
		if (tries >= MAX_RACES || !is_lack_of_room(displacement->error))
			note_veto(&writing, displacement->error);
	}
	return ROOM_NONE;
}
