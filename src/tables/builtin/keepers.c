/*
 * keepers.c
 *	  Instances that are kept for some owners and those beneath them.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "utils/array.h"
#include "utils/snapmgr.h"

#include "tables/builtin/acl.h"
#include "tables/builtin/keepers.h"
#include "tables/builtin/owner_tree.h"

#define KEEPER_OWNERS 1

typedef struct Inquiry
{
	const Builtin *builtin;
	ReadView view;
	Datum owner;	  /* or 0, for one that no instance is kept for */
	List *lineage;	  /* Ancestry; NIL until it is needed */
	KeyMap *refusing; /* instances; NULL until there is one */
	Oid relid;		  /* of the last instance that was read, if any */
	ItemPointerData tid;
	bool is_own;
} Inquiry;

static bool
is_in_lineage(Inquiry *inquiry, Datum name)
{
	const Rule *quotas = &inquiry->builtin->quotas;
	Span now = {inquiry->view.clock, inquiry->view.clock + 1};

	if (inquiry->lineage == NIL && inquiry->owner != (Datum) 0)
		inquiry->lineage = owner_ancestries(
			linitial(owner_tree_read_above(quotas->owners, rule_key(quotas), &inquiry->view, inquiry->owner)->owners),
			now);
	foreach_ptr (const Ancestry, ancestry, inquiry->lineage)
		if (key_equal(rule_key(quotas), &ancestry->ancestor->name, &name))
			return true;
	return false;
}

static void
note_instance(const TableDesc *desc, const RowVersion *version, void *state)
{
	Inquiry *inquiry = state;
	ArrayIterator owners;
	NullableDatum owner;

	inquiry->relid = version->relid;
	inquiry->tid = version->tid;
	inquiry->is_own = version->row_state == ROW_OWN_INSERT;
	if (version->nulls[KEEPER_OWNERS] || ARR_NDIM(DatumGetArrayTypeP(version->values[KEEPER_OWNERS])) == 0)
		return;
	owners = array_create_iterator(DatumGetArrayTypeP(version->values[KEEPER_OWNERS]), 0, NULL);
	while (array_iterate(owners, &owner.value, &owner.isnull))
		if (!owner.isnull && is_in_lineage(inquiry, owner.value))
			return;
	if (inquiry->refusing == NULL)
		inquiry->refusing = key_map_create(&desc->key, 8);
	key_map_put(inquiry->refusing, key_copy(&desc->key, version->values), inquiry);
}

static Inquiry
inquire(const ReadView *view, Datum owner, const Datum *instance)
{
	Inquiry inquiry = {.builtin = builtin_rules(), .owner = owner};
	Selection selection = {.key = instance, .key_count = instance != NULL, .span = SPAN_ALWAYS};

	if (inquiry.builtin->keepers == NULL)
		return inquiry;

	/* This takes in what the running statement has written, as the guard does. */
	inquiry.view = view == NULL ? view_begin_in_flight() : view_begin_beside(view);
	inquiry.view.as_committed = inquiry.view.as_after = true;
	scan_table(inquiry.builtin->keepers, &selection, &inquiry.view, note_instance, &inquiry);
	view_end(&inquiry.view);
	return inquiry;
}

KeyMap *
instances_refusing(const ReadView *view, Datum owner, const Datum *instance)
{
	return inquire(view, owner, instance).refusing;
}

/* As the foreign key does.  Returns false if the instance has lost its name, or is skipped. */
static bool
lock_name(Inquiry *inquiry, LockWaitPolicy policy)
{
	Relation table = table_open(inquiry->relid, RowShareLock);
	TupleTableSlot *slot = table_slot_create(table, NULL);
	TM_FailureData failure;
	TM_Result result = table_tuple_lock(table,
										&inquiry->tid,
										SnapshotAny,
										slot,
										GetCurrentCommandId(true),
										LockTupleKeyShare,
										policy,
										TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS,
										&failure);

	ExecDropSingleTupleTableSlot(slot);
	table_close(table, NoLock);
	return result == TM_Ok;
}

bool
instance_lock_name(Datum instance, LockWaitPolicy policy)
{
	Inquiry inquiry = inquire(NULL, (Datum) 0, &instance);

	return !OidIsValid(inquiry.relid) || inquiry.is_own || lock_name(&inquiry, policy);
}

bool
owner_may_take(Datum owner, Datum instance, bool locks)
{
	Inquiry inquiry;

	do
	{
		inquiry = inquire(NULL, owner, &instance);
		if (inquiry.builtin->keepers == NULL)
			return true;
		if (!OidIsValid(inquiry.relid))
			refuse_unknown_instance(instance);
	} while (locks && inquiry.refusing == NULL && !inquiry.is_own && !lock_name(&inquiry, LockWaitBlock));
	return inquiry.refusing == NULL;
}

bool
owner_may_have(const ReadView *view, Datum owner, Datum instance)
{
	return instances_refusing(view, owner, &instance) == NULL;
}

bool
instance_is_kept(const ReadView *view, Datum instance)
{
	return !owner_may_have(view, (Datum) 0, instance);
}
