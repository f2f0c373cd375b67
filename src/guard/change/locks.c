/*
 * locks.c
 *	  The locks that the guard takes.
 *
 * Most are advisory locks whose last field is one that the SQL functions never use, so they cannot meet an
 * application's own.  We use the lock manager because it is shared without preloading, and lets go when a
 * transaction or subtransaction aborts.
 *
 *	lock	on					held									others
 *	claim	the top-level xid	from the first check to the end			probe it
 *	mark	a tuple, a command	while its check waits					probe it
 *	gate	a key				for one look of an undecided check		wait
 *	turn	an instance, a fleet	from choosing devices to the check		poll for a second
 *
 * To probe is to try for a share lock without waiting.  Gates are taken in one order, and a check waits for
 * nothing inside one, so only its wait for another xid can be part of a deadlock.
 */
#include "postgres.h"

#include "access/subtrans.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/inval.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "algo/value/sort.h"
#include "guard/change/locks.h"
#include "util/spi.h"
#include "util/xact_lock.h"

#define TAG_CLAIM 0x3001
#define TAG_GATE 0x3002
#define TAG_TURN 0x3003
#define TAG_MARK_COMMAND 0x3004
#define TAG_FLEET_TURN 0x3005
#define TAG_FUNCTIONS 0x3006
#define TAG_MARK_COMMAND_KEY 0x3007
#define TAG_CONTEXT 0x3008
#define TAG_MARK_ADDED 0x4000 /* plus the tuple's offset */
#define TAG_MARK_REPLACED 0x8000

#define TURN_PATIENCE_MS 1000
#define TURN_FIRST_PAUSE_US 50
#define TURN_LAST_PAUSE_US 2000

typedef struct Turn
{
	LOCKTAG tag;
	bool held;
} Turn;

static Turn instance_turn;
static Turn fleet_turn;

static LOCKTAG
make_tag(uint32 first, uint32 second, uint32 third, uint16 kind)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, first, second, third, kind);
	return tag;
}

static void
take_in_mode(LOCKTAG tag, LOCKMODE mode)
{
	ResourceOwner caller = switch_to_transaction_owner();

	(void) LockAcquire(&tag, mode, false, false);
	CurrentResourceOwner = caller;
}

static void
take(LOCKTAG tag)
{
	take_in_mode(tag, ExclusiveLock);
}

static void
release(LOCKTAG tag)
{
	ResourceOwner caller = switch_to_transaction_owner();

	LockRelease(&tag, ExclusiveLock, false);
	CurrentResourceOwner = caller;
}

static bool
held_by_another(LOCKTAG tag)
{
	if (LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, ShareLock, false);
	return false;
}

static bool
held_by_us(LOCKTAG tag, LOCKMODE mode)
{
#if PG_VERSION_NUM >= 170000
	return LockHeldByMe(&tag, mode, false);
#else
	return LockHeldByMe(&tag, mode);
#endif
}

static LOCKTAG
claim_tag(TransactionId top)
{
	return make_tag(MyDatabaseId, 0, top, TAG_CLAIM);
}

bool
claim_take(void)
{
	LOCKTAG tag = claim_tag(GetTopTransactionId());

	if (held_by_us(tag, ExclusiveLock))
		return false;
	take(tag);
	return true;
}

void
claim_drop(void)
{
	release(claim_tag(GetTopTransactionId()));
}

/*
 * Is the transaction in progress, with no check begun?  The claim is probed first, since one that has committed
 * has no claim either.
 */
static bool
is_unclaimed(TransactionId xid)
{
	return !held_by_another(claim_tag(SubTransGetTopmostTransaction(xid))) && TransactionIdIsInProgress(xid);
}

/* The space is mixed into the table's OID, since a lock tag has no field to spare. */
static LOCKTAG
mark_tag(TransactionId top, uint32 space, Oid relid, const ItemPointerData *tid, bool replaced)
{
	return make_tag(top,
					relid ^ (space * 0x9e3779b1),
					ItemPointerGetBlockNumberNoCheck(tid),
					(replaced ? TAG_MARK_REPLACED : TAG_MARK_ADDED) + ItemPointerGetOffsetNumberNoCheck(tid));
}

/*
 * Marks all that a command inserted.  A lowering that splits a row of capacity inserts capacity too, which nobody
 * should wait for while the lowering waits for them.
 */
static LOCKTAG
command_tag(TransactionId top, CommandId command)
{
	return make_tag(MyDatabaseId, top, command, TAG_MARK_COMMAND);
}

/*
 * The same for one key.  A command's devices on other instances may have been accepted, and will not be checked
 * again.
 */
static LOCKTAG
command_key_tag(TransactionId top, CommandId command, uint32 key_hash)
{
	return make_tag(key_hash, top, command, TAG_MARK_COMMAND_KEY);
}

static void
for_each_mark(const Marks *marks, void (*action)(LOCKTAG))
{
	ListCell *cell;

	action(command_tag(GetTopTransactionId(), marks->command));
	foreach (cell, marks->key_hashes)
		action(command_key_tag(GetTopTransactionId(), marks->command, (uint32) lfirst_int(cell)));
	if (marks->added != NULL)
		action(mark_tag(GetTopTransactionId(), marks->space, marks->relid, marks->added, false));
	if (marks->replaced != NULL)
		action(mark_tag(GetTopTransactionId(), marks->space, marks->relid, marks->replaced, true));
}

void
marks_set(const Marks *marks)
{
	for_each_mark(marks, take);
}

void
marks_clear(const Marks *marks)
{
	for_each_mark(marks, release);
}

static bool
is_marked(const Probes *probes, const RowVersion *version, bool replaced)
{
	return held_by_another(mark_tag(
		SubTransGetTopmostTransaction(version->xid), probes->mark_space, version->relid, &version->tid, replaced));
}

static bool
is_command_marked(const Probes *probes, const RowVersion *version, bool on_key)
{
	TransactionId top = SubTransGetTopmostTransaction(version->xid);

	return held_by_another(on_key ? command_key_tag(top, version->command, probes->key_hash)
								  : command_tag(top, version->command));
}

Probes
probes_for(const Marks *marks)
{
	return (Probes){is_marked, is_command_marked, is_unclaimed, marks->space, 0};
}

Gate
gate_for(const TableDesc *loads, const Datum *key)
{
	return (uint64) loads->relid << 32 | key_hash(&loads->key, key);
}

Gate
gate_of_key(const Rule *rule, const Datum *key)
{
	bool has_one_gate = rule->kind == RULE_QUOTA || rule->loads->is_partitioned;

	return has_one_gate ? (uint64) rule->id << 32 : gate_for(rule->loads, key);
}

static LOCKTAG
gate_tag(Gate gate, uint16 kind)
{
	return make_tag(MyDatabaseId, gate >> 32, (uint32) gate, kind);
}

static int
compare_gates(const void *a, const void *b)
{
	return COMPARE(*(const Gate *) a, *(const Gate *) b);
}

void
gates_enter(Gate *gates, int count)
{
	qsort(gates, count, sizeof(Gate), compare_gates);
	for (int i = 0; i < count; i++)
		take(gate_tag(gates[i], TAG_GATE));
}

void
gates_leave(const Gate *gates, int count)
{
	for (int i = 0; i < count; i++)
		release(gate_tag(gates[i], TAG_GATE));
}

/* pg_advisory_unlock_all() may have ended it for us. */
static void
end_turn(Turn *turn)
{
	if (turn->held && held_by_us(turn->tag, ExclusiveLock))
		LockRelease(&turn->tag, ExclusiveLock, true);
	turn->held = false;
}

/*
 * A turn is a session lock, since it may be taken and ended under different
 * resource owners.  Its holder can be stuck behind one of our own rows, in a
 * unique index, so queueing for it could deadlock.
 */
static void
take_turn(Turn *turn, LOCKTAG wanted)
{
	TimestampTz since = 0;

	if (held_by_us(wanted, ExclusiveLock))
		return;
	end_turn(turn);
	turn->tag = wanted;
	for (long pause = TURN_FIRST_PAUSE_US;; pause = Min(pause * 2, TURN_LAST_PAUSE_US))
	{
		turn->held = LockAcquire(&turn->tag, ExclusiveLock, true, true) != LOCKACQUIRE_NOT_AVAIL;
		if (turn->held)
			return;
		if (since == 0)
			since = GetCurrentTimestamp();
		else if (TimestampDifferenceExceeds(since, GetCurrentTimestamp(), TURN_PATIENCE_MS))
			return;
		pg_usleep(pause);
		CHECK_FOR_INTERRUPTS();
	}
}

void
turn_take(Gate instance)
{
	take_turn(&instance_turn, gate_tag(instance, TAG_TURN));
}

void
fleet_turn_take(Gate first_instance)
{
	end_turn(&instance_turn);
	take_turn(&fleet_turn, gate_tag(first_instance, TAG_FLEET_TURN));
}

void
turn_end(void)
{
	end_turn(&instance_turn);
	end_turn(&fleet_turn);
}

/* RowShareLock conflicts with checks_lock_out()'s ExclusiveLock, and with no writer's or reader's. */
void
checks_lock(const Rule *rule)
{
	lock_relation(rule->loads->relid, RowShareLock);
}

/* The built-in tables have no partitions, so whoever is checked holds a writer's lock on one of them. */
void
checks_lock_out(const Rule *rule)
{
	const TableDesc *descs[] = {rule->loads, rule->bounds, rule->devices};

	if (rule->kind == RULE_TABLE)
	{
		lock_relation(rule->loads->relid, ExclusiveLock);
		return;
	}
	for (size_t i = 0; i < lengthof(descs); i++)
		if (descs[i] != NULL)
			lock_relation(descs[i]->relid, ShareLock);
}

/* Without the lock, the table may have been rewritten or given an index that lacks the row. */
void
writer_lock_keep(Relation table)
{
	if (!CheckRelationLockedByMe(table, RowExclusiveLock, true))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot check a row of table \"%s\" that was written by a cursor which has failed",
					   RelationGetRelationName(table)),
				errdetail("The cursor gave up its lock on the table."),
				errhint("Roll back what the cursor wrote, or do not defer the constraint."));
	lock_relation(RelationGetRelid(table), RowExclusiveLock);
}

bool
table_locks_keep(Oid relid)
{
	LOCKMODE strongest = NoLock;
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	for (LOCKMODE mode = RowExclusiveLock; mode <= AccessExclusiveLock; mode++)
	{
		if (!held_by_us(tag, mode))
			continue;
		take_in_mode(tag, mode);
		strongest = mode;
	}
	return strongest >= ShareLock;
}

bool
table_is_closed(Oid relid)
{
	if (!ConditionalLockRelationOid(relid, RowExclusiveLock))
		return true;
	UnlockRelationOid(relid, RowExclusiveLock);
	return false;
}

static void
lock_functions(LOCKMODE mode)
{
	take_in_mode(make_tag(MyDatabaseId, 0, 0, TAG_FUNCTIONS), mode);
	AcceptInvalidationMessages();
}

void
functions_lock_for_change(void)
{
	lock_functions(RowExclusiveLock);
}

void
functions_lock_against_change(void)
{
	lock_functions(ShareLock);
}

void
functions_lock_for_both(void)
{
	lock_functions(ShareRowExclusiveLock);
}

void
context_mark(Oid context)
{
	take_in_mode(make_tag(MyDatabaseId, 0, context, TAG_CONTEXT), RowExclusiveLock);
}

/* A change that has just ended must be heard of. */
bool
context_is_changing(Oid context)
{
	LOCKTAG tag = make_tag(MyDatabaseId, 0, context, TAG_CONTEXT);
	bool is_changing = held_by_us(tag, RowExclusiveLock) || held_by_another(tag);

	AcceptInvalidationMessages();
	return is_changing;
}

static void
describe_wait(void *xid)
{
	errcontext("while waiting to see whether transaction %u leaves room", *(Xid *) xid);
}

static Impatience *impatience;

ErrorData *
attempt_impatiently(void (*work)(void *state), void *state, Impatience *how)
{
	Impatience *outer = impatience;
	ErrorData *error;

	impatience = how;
	PG_TRY();
	{
		error = attempt(work, state, true);
	}
	PG_FINALLY();
	{
		impatience = outer;
	}
	PG_END_TRY();
	return error;
}

void
wait_for_xid(Xid xid)
{
	ErrorContextCallback context = {error_context_stack, describe_wait, &xid};

	if (xid == NO_XID)
		elog(ERROR, "undecided, but there is no transaction to wait for");
	turn_end();
	if (impatience != NULL && impatience->subtransaction == GetCurrentSubTransactionId())
	{
		impatience->xid = xid;
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE), errmsg("room depends on transaction %u", xid));
	}
	CHECK_FOR_INTERRUPTS();
	error_context_stack = &context;
	XactLockTableWait(xid, NULL, NULL, XLTW_None);
	error_context_stack = context.previous;
}
